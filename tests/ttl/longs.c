/* Moves, reads and prints 64-bit elements. */
#include "TTL/TTL_io.h"

typedef char long_has_64_bits[TTL_SIZEOF(long) == 8 && TTL_SIZEOF(ulong) == 8 && sizeof(ulong) == 8 ? 1 : -1];

int main(void) {
    int64_t signs[2] = {INT64_MIN, 1}, held[2];
    ulong words[2] = {UINT64_MAX, (ulong)1 << 40}, first[2], second[2];
    const TTL_shape_t two = TTL_create_shape(2);
    const TTL_int_long_tensor_t tile = TTL_create_int_tensor(held, two);
    TTL_blocking_import(tile, TTL_create_const_ext_tensor(signs, two));
    TTL_write_tensor(tile, TTL_read_tensor(tile, 0) / -2, 1);
    TTL_print_tensor(stdout, tile, NULL);

    TTL_event_t event = TTL_get_event();
    TTL_import_double_const_ulong_tensor_buffering_t reader = TTL_start_import_double_buffering(
        first, second, TTL_create_const_ext_tensor(words, two), &event, TTL_get_tile(0, TTL_create_tiler(two, two)));
    TTL_print_sub_tensor(stdout, TTL_step_buffering(&reader, TTL_create_empty_tile()), NULL);
    TTL_finish_buffering(&reader);
    return TTL_scan_ulong_value(stdin, words) || TTL_print_ulong_value(stdout, words[0] - 1);
}
