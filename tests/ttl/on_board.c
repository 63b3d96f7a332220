/* Runs `smooth`, or a loop by hand, on the simulated board: once for each call of the engine that could fail. */
#include <stdio.h>

#include "board.h"

enum { WIDTH = 37, HEIGHT = 11, PITCH = 40, DST = 4096, UNTOUCHED = 255 };
static board the_board;

#ifdef KERNEL
#include KERNEL

static bool fails(const unsigned char *src, unsigned char *dst) {
    static char scratch[SMOOTH_SCRATCH_BYTES];
    const int status = smooth(&(smooth_args){.width = WIDTH, .height = HEIGHT, .src = {src, PITCH, 0}, .dst = {dst, PITCH, 0},
                                             .scratch = {scratch, sizeof scratch}, .engine_context = &the_board});
    assert(status == TTLGEN_OK || status == TTLGEN_ERROR_TRANSFER);
    return status != TTLGEN_OK;
}
#else
#include "TTL/TTL.h"

/* Each tile leaves as two exports on one event. */
static bool fails(const uchar *src, uchar *dst) {
    uchar inputs[2][17 * 5], output[16 * 4];
    const TTL_shape_t shape = TTL_create_shape(WIDTH, HEIGHT);
    const TTL_layout_t layout = TTL_create_layout(PITCH);
    const TTL_tiler_t tiler = TTL_create_overlap_tiler(shape, TTL_create_shape(17, 5), TTL_create_overlap(1, 1), TTL_create_augmentation(1, 0, 0, 1));
    TTL_engine_t dma = {&the_board, false};
    TTL_event_t arrived = TTL_get_event_on(&dma), left = TTL_get_event_on(&dma);
    TTL_import_double_const_uchar_tensor_buffering_t reader = TTL_start_import_double_buffering_with_border(inputs[0], inputs[1],
        TTL_create_const_ext_tensor(src, shape, layout), &arrived, TTL_get_tile(0, tiler), TTL_create_border(TTL_BORDER_CLAMP));
    for (int i = 0; i < TTL_number_of_tiles(tiler); i++) {
        const TTL_int_uchar_sub_tensor_t in = TTL_step_buffering(&reader, TTL_get_tile(i + 1, tiler));
        const uint width = in.tensor.shape.width - 1, height = in.tensor.shape.height - 1;
        for (uint y = 0; y < height; y++)
            for (uint x = 0; x < width; x++) output[y * width + x] = (uchar)(TTL_read_tensor(in, x, y + 1) + TTL_read_tensor(in, x + 1, y));
        for (uint y = 0; y < height; y += 2) {
            const TTL_shape_t part = TTL_create_shape(width, y + 1 < height ? 2 : 1);
            uchar *const corner = dst + (in.origin.sub_offset.y + (int)y) * PITCH + in.origin.sub_offset.x + 1;
            TTL_export(TTL_create_int_tensor(output + y * width, part), TTL_create_ext_tensor(corner, part, layout), &left);
        }
        TTL_wait(1, &left);
    }
    TTL_finish_buffering(&reader);
    return dma.has_failed;
}
#endif

int main(void) {
    unsigned char *const src = the_board.cache, *const dst = the_board.cache + DST;
    for (int failing = 1;; failing++) {
        memset(&the_board, 0, sizeof the_board), memset(dst, UNTOUCHED, PITCH * HEIGHT);
        the_board.failing_call = failing;
        for (int i = 0; i < PITCH * HEIGHT; i++) src[i] = (unsigned char)((i * i + failing) % 101);
        const bool has_failed = fails(src, dst);
        assert(has_failed == (the_board.calls >= failing) && !the_board.in_flight);
        for (int y = 0; y < HEIGHT; y++)
            for (int x = 0; x < PITCH; x++) {
                const int wanted = x < WIDTH ? src[(y + (y + 1 < HEIGHT)) * PITCH + x - (x > 0)] + src[y * PITCH + x] : UNTOUCHED;
                assert(dst[y * PITCH + x] == wanted || (has_failed && dst[y * PITCH + x] == UNTOUCHED));
            }
        if (!has_failed) return printf("%d\n", failing - 1) < 0;
    }
}
