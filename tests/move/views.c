/* Uses the views as a C or C++ program would. Each function copies through the kernel `move`, of floats. */
#include "kernels/move.h"
#include "kernels/move_cl.h"
#include "kernels/views.h"

static const char *copied(const float *src, ttlgen_layout from, float *dst, ttlgen_layout to)
{
    const move_args args = TTLGEN_COPY_ARGS(src, from, dst, to);
    const move_cl_args on_device = TTLGEN_CL_COPY_ARGS(NULL, from, NULL, to);
    const int status = move(&args);
    if (on_device.src.offset != from.offset || on_device.dst.stride1 != to.stride[1]) return "the launcher's arguments differ";
    return status == TTLGEN_OK ? NULL : status == TTLGEN_ERROR_SIZE ? ttlgen_mismatch(from, to) : "the kernel refused";
}

static ttlgen_layout view_of(ttlgen_layout tensor, char kind, const int64_t *n)
{
    const int rank = tensor.rank;
    int order[TTLGEN_MAX_RANK] = {0};
    switch (kind) {
    case 'b': return ttlgen_space_to_batch(tensor, n[0], n[1]);
    case 'c': return ttlgen_nhwc_to_nchw(tensor);
    case 'h': return ttlgen_nchw_to_nhwc(tensor);
    case 'i': return ttlgen_interleave(tensor, n[0], n[1]);
    case 'l': return ttlgen_slice(tensor, rank, n, n + rank);
    case 'p': for (int axis = 0; axis < rank; axis++) order[axis] = (int)n[axis];
              return ttlgen_permute(tensor, order);
    case 's': return ttlgen_strided_slice(tensor, rank, n + 3, n + 3 + rank, n + 3 + 2 * rank, (unsigned)n[0], (unsigned)n[1], (unsigned)n[2]);
    case 't': return ttlgen_transpose_interleave(tensor, n[0], n[1]);
    case 'u': return ttlgen_sub_tensor(tensor, n, n + rank);
    default: return ttlgen_split(tensor, (int)n[0], n[1], n[2]);
    }
}

/* From a view of `tensor` to `dense`, or back. */
const char *through(float *tensor, int rank, const int64_t *sizes, char kind, const int64_t *numbers, float *dense, int backwards)
{
    const ttlgen_layout view = view_of(ttlgen_tensor(rank, sizes, NULL), kind, numbers), plain = ttlgen_dense_like(view);
    return backwards ? copied(dense, plain, tensor, view) : copied(tensor, view, dense, plain);
}

/* `position` is where the part goes: the index in a stack, or how far a concatenation has come. */
const char *join(float *whole, int rank, const int64_t *sizes, const float *part, int part_rank, const int64_t *part_sizes, int axis, int64_t *position)
{
    const ttlgen_layout all = ttlgen_tensor(rank, sizes, NULL), from = ttlgen_tensor(part_rank, part_sizes, NULL);
    return copied(part, from, whole, part_rank < rank ? ttlgen_at(all, axis, (*position)++) : ttlgen_concatenate(all, axis, from, position));
}

/* The macro calls ttlgen_concatenate many times, and each call moves the position. */
int join_within_the_macro(float *whole, int64_t length, const float *part)
{
    int64_t one = 1, position = 0;
    const ttlgen_layout all = ttlgen_tensor(1, &length, NULL), from = ttlgen_tensor(1, &one, NULL);
    const move_args args = TTLGEN_COPY_ARGS(part, from, whole, ttlgen_concatenate(all, 0, from, &position));
    return move(&args);
}
