/* Borders of tiles in any place, through a scheme. The engine reads a twin of the tensor, so the processor's own reads show. */
#include <assert.h>

#include "TTL/TTL.h"

static ushort tensor[6 * 5 * 4], twin[6 * 5 * 4];

uintptr_t twin_start(void *to, const void *from, size_t bytes, size_t rows, size_t to_pitch, size_t from_pitch, bool is_import, uintptr_t event) {
    const char *const source = (const char *)twin + ((const char *)from - (const char *)tensor);
    for (size_t y = 0; y < rows; y++) memcpy((char *)to + y * to_pitch, source + y * from_pitch, bytes);
    return (void)is_import, event + 1;
}

static int repeated(int at, int size, TTL_border_kind_t kind) {
    while (at < 0 || at >= size)
        at = kind == TTL_BORDER_WRAP ? at + (at < 0 ? size : -size) : kind == TTL_BORDER_CLAMP ? (at < 0 ? 0 : size - 1) : at < 0 ? -at : 2 * size - 2 - at;
    return at;
}

/* Whether the processor read the tensor. */
static bool check(TTL_tile_t tile, TTL_border_kind_t kind, int channels) {
    static ushort buffers[2][1024];
    const TTL_border_t border = {kind, 0, (TTL_dim_t)channels};
    TTL_event_t event = TTL_get_event();
    TTL_import_double_const_ushort_tensor_buffering_t reader = TTL_start_import_double_buffering_with_border(
        buffers[0], buffers[1], TTL_create_const_ext_tensor(tensor, TTL_create_shape(6, 5, 4)), &event, tile, border);
    const TTL_int_ushort_sub_tensor_t in = TTL_step_buffering(&reader, TTL_create_empty_tile());
    TTL_finish_buffering(&reader);
    bool has_read = false;
    for (int z = 0; z < (int)tile.shape.depth; z++)
        for (int y = 0; y < (int)tile.shape.height; y++)
            for (int x = 0; x < (int)tile.shape.width; x++) {
                const int column = tile.offset.x + x + 6 * channels, got = TTL_read_tensor(in, x, y, z);
                const bool is_inside = (uint)(tile.offset.x + x) < 6 && (uint)(tile.offset.y + y) < 5 && (uint)(tile.offset.z + z) < 4;
                const int source = repeated(column / channels - 6, 6 / channels, kind) * channels + column % channels +
                                   6 * (repeated(tile.offset.y + y, 5, kind) + 5 * repeated(tile.offset.z + z, 4, kind));
                assert(got % 1000 == (kind == TTL_BORDER_ZERO && !is_inside ? 0 : source));
                has_read |= got < 1000;
            }
    return has_read;
}

static int next(int count) {
    static unsigned state;
    return (int)((state = state * 1664525 + 1013904223) >> 16) % count;
}

int main(void) {
    for (ushort i = 0; i < TTL_ARRAYSIZE(tensor); i++) tensor[i] = i, twin[i] = 1000 + i;
    for (int i = 0; i < 30000; i++) {
        const TTL_tile_t tile = {{1 + next(12), 1 + next(8), 1 + next(6)}, {next(12) - 6, next(9) - 4, next(7) - 3}};
        check(tile, i % 4 ? (TTL_border_kind_t)(TTL_BORDER_CONSTANT + i % 4) : TTL_BORDER_ZERO, 1 + next(3));
    }
    const TTL_tile_t corner = {{3, 4, 3}, {-1, 2, -1}}, whole = {{12, 9, 6}, {-3, -2, -1}};
    assert(!check(corner, TTL_BORDER_CLAMP, 1) && !check(corner, TTL_BORDER_MIRROR, 1) && !check(whole, TTL_BORDER_WRAP, 3));
    assert(check(corner, TTL_BORDER_WRAP, 1));
}
