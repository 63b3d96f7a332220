/* Programs that use the library, for C, C++ and OpenCL. ttl_jobs.py fills in their arguments and knows the results. */
#include "TTL/TTL.h"
#include "TTL/pipelines/TTL_ring_scheme.h"

#if __TTL_OPENCL
#define JOB __kernel void
#define ITEM (get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2)))
#define ITEMS (get_local_size(0) * get_local_size(1) * get_local_size(2))
#define GROUP (int)get_group_id(0)
#define GROUPS (int)get_num_groups(0)
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#else
#define JOB static void
#define ITEM 0
#define ITEMS 1
#define GROUP 0
#define GROUPS 1
#define SYNC()
#endif

#define UNUSED __attribute__((unused))
#define ARGUMENTS                                                                                      \
    const __global int *numbers, __global uchar *a UNUSED, __global uchar *b, __local uchar *l1 UNUSED, \
        __local uchar *l2 UNUSED, __local uchar *l3 UNUSED, __local uchar *l4 UNUSED

typedef struct {
    TTL_shape_t space, tile;
    TTL_overlap_t overlap;
    TTL_augmentation_t augmentation;
    int count;
} tiling_t;

/* b gets the four counts, then the row-major and column-major tile of each id in a. */
JOB tiles(ARGUMENTS) {
    const tiling_t job = *(const __global tiling_t *)numbers;
    const TTL_tiler_t tiler = TTL_create_overlap_tiler(job.space, job.tile, job.overlap, job.augmentation);
    __global TTL_dim_t *const counts = (__global TTL_dim_t *)b;
    __global TTL_tile_t *const found = (__global TTL_tile_t *)(counts + 4);
    if (ITEM != 0) return;
    counts[0] = TTL_tiles_in_width(tiler), counts[1] = TTL_tiles_in_height(tiler);
    counts[2] = TTL_tiles_in_depth(tiler), counts[3] = TTL_number_of_tiles(tiler);
    for (int i = 0; i < job.count; i++) {
        found[2 * i] = TTL_get_tile(((__global int *)a)[i], tiler);
        found[2 * i + 1] = TTL_get_tile_column_major(((__global int *)a)[i], tiler);
    }
}

typedef struct {
    int border;
    TTL_dim_t elem_size, ext_start, int_start, int_bytes;
    TTL_shape_t whole;
    TTL_layout_t ext_layout, int_layout;
    TTL_tile_t tile;
} transfer_t;

/* Makes one call, between external memory a and internal memory that starts and ends as b. */
#define TRANSFER(name, call...)                                                                                       \
    JOB name(ARGUMENTS) {                                                                                             \
        const transfer_t job = *(const __global transfer_t *)numbers;                                                 \
        const TTL_ext_tensor_t whole UNUSED =                                                                         \
            TTL_create_ext_tensor((__global void *)(a + job.ext_start), job.whole, job.ext_layout, job.elem_size);    \
        const TTL_ext_tensor_t far UNUSED =                                                                           \
            TTL_create_ext_tensor(whole.base, job.tile.shape, job.ext_layout, job.tile.offset, job.elem_size);        \
        const TTL_int_sub_tensor_t near = TTL_create_int_sub_tensor(                                                  \
            l1 + job.int_start, job.tile.shape, job.int_layout, *TTL_to_const_tensor(&whole), job.tile.offset);       \
        TTL_event_t event UNUSED = TTL_get_event();                                                                   \
        for (size_t i = ITEM; i < job.int_bytes; i += ITEMS) l1[i] = b[i];                                            \
        SYNC();                                                                                                       \
        call;                                                                                                         \
        for (size_t i = ITEM; i < job.int_bytes; i += ITEMS) b[i] = l1[i];                                            \
    }

TRANSFER(import_plain, TTL_import(near.tensor, far, &event); TTL_wait(1, &event); TTL_wait(1, &event))
TRANSFER(export_plain, TTL_wait(1, &event); TTL_export(near.tensor, far, &event); TTL_wait(1, &event))
TRANSFER(import_blocking, TTL_blocking_import(near.tensor, far))
TRANSFER(export_blocking, TTL_blocking_export(near.tensor, far))
TRANSFER(import_clipped, TTL_import_sub_tensor(near, *TTL_to_const_tensor(&far), &event); TTL_wait(1, &event))
TRANSFER(import_border, const uchar element[16] = {9, 8, 7, 6, 5, 4, 3, 2, 1, 10, 11, 12, 13, 14, 15, 16};
         const TTL_border_t border =
             job.border == TTL_BORDER_CONSTANT ? TTL_create_constant_border(element) : TTL_create_border((TTL_border_kind_t)job.border);
         TTL_import_sub_tensor_with_border(near, *TTL_to_const_tensor(&far), &event, border);
         TTL_wait(1, &event))

typedef struct {
    int column_major, rounds;
    TTL_dim_t in_size, out_size, in_room, out_room;
    TTL_shape_t space, tile;
    TTL_augmentation_t halo;
    TTL_layout_t in_layout, out_layout;
} pipeline_t;

static __local uchar *element(TTL_int_sub_tensor_t tile, size_t x, size_t y, size_t z) {
    const TTL_offset_t at = TTL_create_offset(x, y, z);
    return (__local uchar *)tile.tensor.base + TTL_linearize(at, tile.tensor.layout) * tile.tensor.elem_size;
}

/* Mixes opposite corners of each window, which between them reach all of the halo, with what the tiles say of themselves. */
static void compute(TTL_int_sub_tensor_t in, TTL_int_sub_tensor_t out) {
    const TTL_shape_t shape = out.tensor.shape;
    const size_t w = in.tensor.shape.width - shape.width, h = in.tensor.shape.height - shape.height;
    const size_t d = in.tensor.shape.depth - shape.depth, size = in.tensor.elem_size;
    for (size_t i = ITEM; i < shape.width * shape.height * shape.depth; i += ITEMS) {
        const size_t x = i % shape.width, y = i / shape.width % shape.height, z = i / shape.width / shape.height;
        const size_t place = x + out.origin.sub_offset.x + 7 * (y + in.origin.sub_offset.y) + out.origin.shape.width;
        for (size_t k = 0; k < out.tensor.elem_size; k++)
            element(out, x, y, z)[k] = (uchar)(element(in, x, y, z)[k % size] + 3 * element(in, x + w, y + h, z + d)[k % size] +
                                               5 * element(in, x + w, y, z)[size - 1] + place);
    }
}

/* Groups take tiles in turn, and each stops after job.rounds even if more are left. */
#define PIPELINE                                                                                                      \
    const pipeline_t job = *(const __global pipeline_t *)numbers;                                                     \
    const TTL_overlap_t both =                                                                                        \
        TTL_create_overlap(job.halo.left + job.halo.right, job.halo.top + job.halo.bottom, job.halo.front + job.halo.back); \
    const TTL_shape_t wider =                                                                                         \
        TTL_create_shape(job.tile.width + both.width, job.tile.height + both.height, job.tile.depth + both.depth);    \
    const TTL_tiler_t from = TTL_create_overlap_tiler(job.space, wider, both, job.halo);                              \
    const TTL_tiler_t to = TTL_create_tiler(job.space, job.tile);                                                     \
    const TTL_ext_tensor_t in = TTL_create_ext_tensor((__global void *)a, job.space, job.in_layout, job.in_size);     \
    const TTL_ext_tensor_t out = TTL_create_ext_tensor((__global void *)b, job.space, job.out_layout, job.out_size);  \
    TTL_event_t events[2] = {TTL_get_event(), TTL_get_event()}
#define TILE(i, tiler) (job.column_major ? TTL_get_tile_column_major(i, tiler) : TTL_get_tile(i, tiler))
#define EACH_TILE(i) for (int i = GROUP; i < TTL_number_of_tiles(to) && i / GROUPS < job.rounds; i += GROUPS)

JOB double_scheme(ARGUMENTS) {
    PIPELINE;
    TTL_import_double_const_void_tensor_buffering_t reader =
        TTL_start_import_double_buffering(l1, l2, *TTL_to_const_tensor(&in), events, TILE(GROUP, from));
    TTL_export_double_const_void_tensor_buffering_t writer = TTL_start_export_double_buffering(l3, l4, out, events + 1);
    EACH_TILE(i) {
        const TTL_int_sub_tensor_t input = TTL_step_buffering(&reader, TILE(i + GROUPS, from));
        compute(input, TTL_step_buffering(&writer, TILE(i, to)));
        SYNC();
    }
    TTL_finish_buffering(&reader);
    TTL_finish_buffering(&writer);
}

JOB simplex_scheme(ARGUMENTS) {
    PIPELINE;
    TTL_simplex_const_void_tensor_buffering_t scheme =
        TTL_start_simplex_buffering(l1, l2, l3, in, out, events, events + 1, TILE(GROUP, from));
    EACH_TILE(i) {
        const TTL_io_void_tensor_t io = TTL_step_buffering(&scheme, TILE(i + GROUPS, from), TILE(i, to));
        compute(io.imported_to, io.to_export_from);
        SYNC();
    }
    TTL_finish_buffering(&scheme);
}

JOB duplex_scheme(ARGUMENTS) {
    PIPELINE;
    TTL_duplex_const_void_tensor_buffering_t scheme = TTL_start_duplex_buffering(in, l1, out, l3, &events, TILE(GROUP, from));
    EACH_TILE(i) {
        const TTL_io_void_tensor_t io = TTL_step_buffering(&scheme, TILE(i, from), TILE(i, to));
        compute(io.imported_to, io.to_export_from);
        SYNC();
    }
    TTL_finish_buffering(&scheme);
}

JOB ring_scheme(ARGUMENTS) {
    PIPELINE;
    TTL_event_t imports[TTL_RING_DEPTH], exports[TTL_RING_DEPTH];
    TTL_import_ring_const_void_tensor_buffering_t reader =
        TTL_start_import_ring_buffering(l1, job.in_room, *TTL_to_const_tensor(&in), &imports);
    TTL_export_ring_const_void_tensor_buffering_t writer = TTL_start_export_ring_buffering(l3, job.out_room, out, &exports);
    (void)events;
    for (int i = 0; i < TTL_RING_DEPTH - 1; i++) TTL_step_buffering(&reader, TILE(GROUP + i * GROUPS, from));
    EACH_TILE(i) {
        const TTL_int_sub_tensor_t input = TTL_step_buffering(&reader, TILE(i + (TTL_RING_DEPTH - 1) * GROUPS, from));
        compute(input, TTL_step_buffering(&writer, TILE(i, to)));
        SYNC();
    }
    TTL_finish_buffering(&reader);
    TTL_finish_buffering(&writer);
}
