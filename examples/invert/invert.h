/* Inverts an image tile by tile, with double buffering. The same text is C and OpenCL C. */
#include "TTL/TTL.h"

enum { TILE_WIDTH = 64, TILE_HEIGHT = 16, TILE_SIZE = TILE_WIDTH * TILE_HEIGHT, SCRATCH_SIZE = 4 * TILE_SIZE };

/* Does this worker's share of the tiles: every one whose number is `worker` modulo `workers`. */
static void invert(__global uchar *source, __global uchar *target, TTL_shape_t shape, __local uchar *scratch,
                   int worker, int workers)
{
    const TTL_tiler_t tiler = TTL_create_tiler(shape, TTL_create_shape(TILE_WIDTH, TILE_HEIGHT));
    TTL_event_t imported = TTL_get_event(), exported = TTL_get_event();
    TTL_import_double_const_uchar_tensor_buffering_t reader =
        TTL_start_import_double_buffering(scratch, scratch + TILE_SIZE, TTL_create_const_ext_tensor(source, shape),
                                          &imported, TTL_get_tile(worker, tiler));
    TTL_export_double_const_uchar_tensor_buffering_t writer = TTL_start_export_double_buffering(
        scratch + 2 * TILE_SIZE, scratch + 3 * TILE_SIZE, TTL_create_ext_tensor(target, shape), &exported);

    for (int i = worker; i < TTL_number_of_tiles(tiler); i += workers) {
        /* Each step hands over one buffer, and starts a transfer on the other. */
        const TTL_int_uchar_sub_tensor_t in = TTL_step_buffering(&reader, TTL_get_tile(i + workers, tiler));
        const TTL_int_uchar_sub_tensor_t out = TTL_step_buffering(&writer, TTL_get_tile(i, tiler));
        for (TTL_dim_t y = 0; y < out.tensor.shape.height; y++)
            for (TTL_dim_t x = 0; x < out.tensor.shape.width; x++)
                TTL_write_tensor(out, 255 - TTL_read_tensor(in, x, y), x, y);
    }
    TTL_finish_buffering(&reader);
    TTL_finish_buffering(&writer);
}
