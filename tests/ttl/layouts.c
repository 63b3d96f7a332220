/* Prints each scheme's first input tile, with its border, and the spacings that alignment gives it. */
#include "TTL/TTL_io.h"
#include "TTL/pipelines/TTL_ring_scheme.h"

enum { ROOM = TTL_BUFFER_BYTES(5, 1, 2, sizeof(short)) };

static void show(TTL_int_short_sub_tensor_t tile) {
    TTL_format_t format = TTL_create_format();
    format.row_delim = "";
    TTL_print_layout(stdout, tile.tensor.layout);
    printf(": ");
    TTL_print_tensor(stdout, tile.tensor, &format);
    printf("\n");
}

int main(void) {
    static short far[] = {1, 2, 3, 4, 5, 6}, result[10], near[TTL_RING_DEPTH][ROOM / sizeof(short)];
    const short seven = 7;
    const TTL_tile_t tile = {{5, 1, 2}, {-1, 0, 0}}, whole = {tile.shape, {0, 0, 0}}, none = TTL_create_empty_tile();
    const TTL_ext_short_tensor_t in = TTL_create_ext_tensor(far, TTL_create_shape(3, 1, 2)), out = TTL_create_ext_tensor(result, tile.shape);
    TTL_event_t events[2] = {0, 0}, more[TTL_RING_DEPTH];

    TTL_import_double_const_short_tensor_buffering_t two = TTL_start_import_double_buffering_with_border(
        near[0], near[1], *TTL_to_const_tensor(&in), events, none, TTL_create_border(TTL_BORDER_CLAMP));
    TTL_step_buffering(&two, tile);
    show(TTL_step_buffering(&two, none));
    TTL_finish_buffering(&two);

    TTL_simplex_const_short_tensor_buffering_t simplex = TTL_start_simplex_buffering_with_border(
        near[0], near[1], near[2], in, out, events, events + 1, none, TTL_create_border(TTL_BORDER_MIRROR));
    TTL_step_buffering(&simplex, tile, none);
    show(TTL_step_buffering(&simplex, none, none).imported_to);
    TTL_finish_buffering(&simplex);

    TTL_import_ring_const_short_tensor_buffering_t ring =
        TTL_start_import_ring_buffering_with_border(near[0], ROOM, *TTL_to_const_tensor(&in), &more, TTL_create_constant_border(&seven));
    for (int i = 1; i < TTL_RING_DEPTH; i++) TTL_step_buffering(&ring, tile);
    show(TTL_step_buffering(&ring, none));
    TTL_finish_buffering(&ring);

    TTL_duplex_const_short_tensor_buffering_t duplex =
        TTL_start_duplex_buffering_with_border(in, near[0], out, near[1], &events, tile, TTL_create_border(TTL_BORDER_WRAP));
    show(TTL_step_buffering(&duplex, tile, whole).imported_to);
    memcpy(near[1], near[0], ROOM);
    TTL_finish_buffering(&duplex);
    TTL_print_tensor(stdout, TTL_create_ext_tensor(result, TTL_create_shape(10)), NULL);

    TTL_export(TTL_create_int_tensor(near[1], in.shape), in, events);
    TTL_fence(1, events);
    TTL_import(TTL_create_int_tensor(near[1], in.shape), in, events);
    TTL_wait(1, events);
    printf("%d %zu %zu", ROOM, TTL_BUFFER_BYTES(5, 3, 1, 3), TTL_BUFFER_BYTES(5, 3, 1, 24));
}
