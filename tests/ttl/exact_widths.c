/* Pointers to <stdint.h>'s types give typed tensors. `small` is a listed type that is int8_t itself. */
#include "TTL/TTL.h"

#define THROUGH_A_SCHEME(type, T) \
    static long long through_##T(type value) { \
        const type source[1] = {value}; \
        type buffers[2][1]; \
        const TTL_tile_t tile = {{1, 1, 1}, {0, 0, 0}}; \
        const TTL_const_ext_##T##_tensor_t whole = TTL_create_const_ext_tensor(source, tile.shape); \
        TTL_event_t event = TTL_get_event(); \
        TTL_import_double_const_##T##_tensor_buffering_t reader = \
            TTL_start_import_double_buffering(buffers[0], buffers[1], whole, &event, tile); \
        const TTL_int_##T##_sub_tensor_t in = TTL_step_buffering(&reader, TTL_create_empty_tile()); \
        TTL_finish_buffering(&reader); \
        return TTL_read_tensor(in, 0); \
    }

#ifdef SMALL
THROUGH_A_SCHEME(int8_t, small)
#define through_char through_small
#else
THROUGH_A_SCHEME(int8_t, char)
#endif
THROUGH_A_SCHEME(int32_t, int)
THROUGH_A_SCHEME(uint32_t, uint)

/* The two pointers are the same, which the compiler must allow for. */
__attribute__((noinline)) int32_t written(int32_t *held, int32_t *same) {
    *same = 1;
    TTL_write_tensor(TTL_create_int_tensor(held, TTL_create_shape(1)), 2, 0);
    return *same;
}

int main(void) {
    int32_t number, *volatile same = &number;
    return through_char(-1) != -1 || through_int(-1) != -1 || through_uint(UINT32_MAX) != UINT32_MAX || written(&number, same) != 2;
}
