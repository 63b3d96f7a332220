/* cross.h for any scheme, radius and depth: a sum of the element and those RADIUS away along each axis.
 * The includer defines ELEM, RADIUS, RADIUS_Z, one of DOUBLE, SIMPLEX and DUPLEX, and for OpenCL the group and ROOM. */
#include "baseline.h"
#include "TTL/TTL.h"

#ifdef __OPENCL_VERSION__
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define SHARE(i, axis, count, step) for (int i = get_local_id(axis); i < (int)count; i += step)
#else
#define SYNC()
#define SHARE(i, axis, count, step) for (int i = 0; i < (int)count; i++)
#endif
#define SCHEME(prefix) __TTL_tensor_name(prefix, const_, , ELEM, , _buffering_t)
typedef __TTL_tensor_name(TTL_, , int_, ELEM, sub_, _t) held_t;
typedef __TTL_tensor_name(TTL_, , ext_, ELEM, , _t) whole_t;
typedef __TTL_tensor_name(TTL_io_, , , ELEM, , _t) both_t;

static void sum_tile(held_t in, held_t out) {
    const int r = RADIUS, q = RADIUS_Z;
    SYNC();
    for (int z = 0; z < (q ? (int)out.tensor.shape.depth : 1); z++)
        SHARE(y, 1, out.tensor.shape.height, GROUP_H)
            SHARE(x, 0, out.tensor.shape.width, GROUP_W) {
                ELEM sum = TTL_read_tensor(in, x + r, y + r, z + q);
                if (r) sum += TTL_read_tensor(in, x, y + r, z + q) + TTL_read_tensor(in, x + 2 * r, y + r, z + q);
                if (r) sum += TTL_read_tensor(in, x + r, y, z + q) + TTL_read_tensor(in, x + r, y + 2 * r, z + q);
                if (q) sum += TTL_read_tensor(in, x + r, y + r, z) + TTL_read_tensor(in, x + r, y + r, z + 2 * q);
                TTL_write_tensor(out, sum, x, y, z);
            }
    SYNC();
}

/* `held` is four buffers of `room` elements. This caller takes every `step`th tile, from the `first`. */
void stencil(__global ELEM *src, __global ELEM *dst, int w, int h, int d, int tile_w, int tile_h, int tile_d,
             __local ELEM *held, int room, int first, int step) {
    const int r = RADIUS, q = RADIUS_Z;
    const TTL_shape_t shape = TTL_create_shape(w, h, q ? d : 1);
    const TTL_tiler_t to = TTL_create_tiler(shape, TTL_create_shape(tile_w, tile_h, q ? tile_d : 1));
    const TTL_tiler_t from =
        TTL_create_overlap_tiler(shape, TTL_create_shape(tile_w + 2 * r, tile_h + 2 * r, to.tile.depth + 2 * q),
                                 TTL_create_overlap(2 * r, 2 * r, 2 * q), TTL_create_augmentation(r, r, r, r, q, q));
    const whole_t in = TTL_create_ext_tensor(src, shape), out = TTL_create_ext_tensor(dst, shape);
    TTL_event_t events[2] = {TTL_get_event(), TTL_get_event()};
#if defined(DOUBLE)
    SCHEME(TTL_import_double_) reader =
        TTL_start_import_double_buffering(held, held + room, *TTL_to_const_tensor(&in), events, TTL_get_tile(first, from));
    SCHEME(TTL_export_double_) scheme = TTL_start_export_double_buffering(held + 2 * room, held + 3 * room, out, events + 1);
    for (int i = first; i < TTL_number_of_tiles(to); i += step) {
        const held_t input = TTL_step_buffering(&reader, TTL_get_tile(i + step, from));
        sum_tile(input, TTL_step_buffering(&scheme, TTL_get_tile(i, to)));
    }
    TTL_finish_buffering(&reader);
#elif defined(SIMPLEX)
    SCHEME(TTL_simplex_) scheme = TTL_start_simplex_buffering(held, held + room, held + 2 * room, in, out, events,
                                                              events + 1, TTL_get_tile(first, from));
    for (int i = first; i < TTL_number_of_tiles(to); i += step) {
        const both_t io = TTL_step_buffering(&scheme, TTL_get_tile(i + step, from), TTL_get_tile(i, to));
        sum_tile(io.imported_to, io.to_export_from);
    }
#else
    SCHEME(TTL_duplex_) scheme = TTL_start_duplex_buffering(in, held, out, held + room, &events, TTL_get_tile(first, from));
    for (int i = first; i < TTL_number_of_tiles(to); i += step) {
        const both_t io = TTL_step_buffering(&scheme, TTL_get_tile(i, from), TTL_get_tile(i, to));
        sum_tile(io.imported_to, io.to_export_from);
    }
#endif
    TTL_finish_buffering(&scheme);
}

#ifdef __OPENCL_VERSION__
__kernel void run(__global ELEM *src, __global ELEM *dst, int w, int h, int d) {
    __local ELEM held[4 * ROOM];
    stencil(src, dst, w, h, d, TILE, held, ROOM, get_group_id(0), get_num_groups(0));
}
#endif
