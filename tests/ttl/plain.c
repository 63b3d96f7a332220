/* The untyped parts of the API, and what only hosts can do. Prints each line that fails. */
#define _DEFAULT_SOURCE
#include <limits.h>
#include <sys/mman.h>

#include "TTL/TTL.h"

#define CHECK(condition) if (!(condition)) printf("line %d\n", __LINE__)
#define SAME(call, type, ...) { const type got = call, wanted = {__VA_ARGS__}; CHECK(!memcmp(&got, &wanted, sizeof got)); }

static void constructors(void) {
    SAME(TTL_create_shape(5), TTL_shape_t, 5, 1, 1)
    SAME(TTL_create_shape(5, 6), TTL_shape_t, 5, 6, 1)
    SAME(TTL_create_offset(), TTL_offset_t, 0, 0, 0)
    SAME(TTL_create_offset(7 & 5), TTL_offset_t, 5, 0, 0)
    SAME(TTL_create_offset(-1, 2), TTL_offset_t, -1, 2, 0)
    SAME(TTL_create_layout(), TTL_layout_t, 0, 0)
    SAME(TTL_create_layout(4), TTL_layout_t, 4, 0)
    SAME(TTL_create_overlap(256), TTL_overlap_t, 256, 0, 0)
    SAME(TTL_create_augmentation(256, 2), TTL_augmentation_t, 256, 2, 0, 0, 0, 0)
    SAME(TTL_create_augmentation(1, 2, 3, 4, 5, 6), TTL_augmentation_t, 1, 2, 3, 4, 5, 6)
    SAME(TTL_create_empty_tile(), TTL_tile_t, {0, 1, 1}, {0, 0, 0})
    CHECK(TTL_ceil_of_a_div_b(INT_MAX, 1024) == 2097152 && TTL_ceil_of_a_div_b(6, 3) == 2);
    CHECK(TTL_ceil_of_a_div_b(1, 0) == 0 && TTL_ceil_of_a_div_b(-7, 2) == -3 && TTL_ceil_of_a_div_b(-7, -2) == 4);
    CHECK(TTL_linearize(TTL_create_offset(-1, -1, 1), TTL_create_layout(UINT_MAX, 2)) == 1 - (int64_t)UINT_MAX);
    CHECK(sizeof(TTL_ext_int_tensor_t) == 32 && offsetof(TTL_ext_int_tensor_t, shape) == 20 && TTL_SIZEOF(void) == 1);
}

static void unlisted_types_keep_their_size(void) {
    struct { short a, b, c; } records[2];
    long long wide[2];
    signed char rows[2][5];
    const TTL_shape_t two = TTL_create_shape(2);
    const TTL_ext_tensor_t a = TTL_create_ext_tensor(records, two), b = TTL_create_ext_tensor(wide, two);
    const TTL_const_int_tensor_t c = TTL_create_const_int_tensor(rows, two, TTL_create_layout(2));
    CHECK(a.elem_size == 6 && b.elem_size == 8 && c.elem_size == 5);
    CHECK(TTL_create_ext_tensor(a.base, two).elem_size == 1 && TTL_create_const_int_tensor(c.base, two).elem_size == 1);
}

static void tiles_may_lie_beyond_4_gib(void) {
    const size_t row = 65536, bytes = row * 65538;
    uchar *const image = (uchar *)mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(image != MAP_FAILED);
    const TTL_ext_uchar_tensor_t whole = TTL_create_ext_tensor(image, TTL_create_shape(row, 65538));
    for (int y = 32767; y < 65537; y += 32768) {
        const TTL_tile_t tile = {{1, 2, 1}, {0, y, 0}};
        uchar in[2], out[2];
        TTL_event_t events[2] = {TTL_get_event(), TTL_get_event()};
        image[y * row] = 1, image[(y + 1) * row] = 2;
        TTL_duplex_const_uchar_tensor_buffering_t scheme = TTL_start_duplex_buffering(whole, in, whole, out, &events, tile);
        TTL_step_buffering(&scheme, tile, tile);
        out[0] = in[1], out[1] = in[0];
        TTL_finish_buffering(&scheme);
        CHECK(image[y * row] == 2 && image[(y + 1) * row] == 1);
    }
}

static void opencl_names(void) {
    const ushort from[] = {1, 2, 3, 4, 5, 6};
    ushort to[3] = {0};
    event_t event = async_work_group_copy_3D3D(to, 1, from, 2, 2, 1, 2, 1, 3, 6, 1, 2, 0);
    wait_group_events(1, &event);
    CHECK(to[0] == 0 && to[1] == 3 && to[2] == 6);
    CHECK(TTL_local_memset(to, 1, 4) == to && to[1] == 257 && to[2] == 6 && TTL_MAX(TTL_ARRAYSIZE(to), 2) == 3);
}

int main(void) {
    constructors();
    unlisted_types_keep_their_size();
    tiles_may_lie_beyond_4_gib();
    opencl_names();
    return 0;
}
