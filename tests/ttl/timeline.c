/* Imports 8 tiles of 100 bytes through a ring, and reads each element once. */
#include "TTL/pipelines/TTL_ring_scheme.h"

int main(void) {
    static uchar far[800], near[TTL_RING_DEPTH * 100];
    const TTL_tiler_t tiler = TTL_create_tiler(TTL_create_shape(800), TTL_create_shape(100));
    TTL_event_t events[TTL_RING_DEPTH];
    TTL_import_ring_const_uchar_tensor_buffering_t ring =
        TTL_start_import_ring_buffering(near, 100, TTL_create_const_ext_tensor(far, tiler.space), &events);
    int sum = 0;
#line 1 "a \"quoted\\name.c"
    for (int i = 0; i < 8 + TTL_RING_DEPTH - 1; i++) {
        const TTL_int_uchar_sub_tensor_t tile = TTL_step_buffering(&ring, TTL_get_tile(i, tiler));
        for (uint x = 0; x < tile.tensor.shape.width; x++) sum += TTL_read_tensor(tile, x);
    }
    TTL_finish_buffering(&ring);
    return sum;
}
