/* Misuse for the checked target to find. The argument names one bug. Each expects its error on the line marked with
 * its name, and a note on the line marked with its name and `started`. */
#include "TTL/pipelines/TTL_ring_scheme.h"

#define BUG(name) if (!strcmp(argv[1], #name))

int main(int argc, char **argv) {
    static float far[4][8], near[2][4][4];
    const TTL_shape_t shape = TTL_create_shape(4, 4);
    const TTL_ext_float_tensor_t left = TTL_create_ext_tensor(far[0], shape, TTL_create_layout(8));
    const TTL_ext_float_tensor_t right = TTL_create_ext_tensor(far[0] + 4, shape, TTL_create_layout(8));
    const TTL_ext_float_tensor_t corner = TTL_create_ext_tensor(far[3] + 3, TTL_create_shape(1));
    const TTL_int_float_tensor_t a = TTL_create_int_tensor(near[0][0], shape), b = TTL_create_int_tensor(near[1][0], shape);
    const TTL_int_float_tensor_t one = TTL_create_int_tensor(near[1][0], corner.shape);
    const TTL_tiler_t rows = TTL_create_tiler(shape, TTL_create_shape(4, 1));
    TTL_event_t event = TTL_get_event(), other = TTL_get_event(), events[TTL_RING_DEPTH], pair[2] = {0, 0};
    if (argc != 2) return 2;
    for (int i = 0; i < 32; i++) far[i / 8][i % 8] = (float)i;

    TTL_import(a, left, &event); /* no_wait idle; started: read write wrong_event twice import_exported export_imported raw_write raw_source */
    BUG(read) TTL_read_tensor(a, 3, 3); /* read */
    BUG(write) TTL_write_tensor(a, 1, 0); /* write */
    BUG(wrong_event) TTL_wait(1, &other), TTL_read_tensor(a, 0); /* wrong_event */
    BUG(twice) TTL_import(a, right, &event); /* twice */
    BUG(import_exported) TTL_export(a, right, &other); /* import_exported */
    BUG(export_imported) TTL_export(one, corner, &other); /* export_imported */
    BUG(raw_write) near[0][2][1] = 0;
    BUG(raw_source) far[3][3] = -1;
    BUG(no_wait) return 0;
    BUG(idle) TTL_check_idle();
    printf("%s ", near[0][1][1] != near[0][1][1] ? "poison" : "data");
    TTL_blocking_export(b, right); /* its rows lie between those in flight */
    TTL_blocking_import(b, left);
    TTL_wait(1, &event); /* raw_write raw_source */

    TTL_export(a, right, &event); /* started: write_exported refill raw_exported */
    printf("%g %s ", TTL_read_tensor(a, 1, 1), far[1][5] != far[1][5] ? "poison" : "data");
    BUG(write_exported) TTL_write_tensor(a, 0, 1, 1); /* write_exported */
    BUG(refill) TTL_import(a, left, &other); /* refill */
    BUG(raw_exported) near[0][0][0] = 5;
    TTL_wait(1, &event); /* raw_exported */

    BUG(beyond_x) TTL_read_tensor(a, 4, 0); /* beyond_x */
    BUG(before_y) TTL_write_tensor(b, 0, 0, -1); /* before_y */
    BUG(beyond_z) TTL_read_tensor(a, 0, 0, 1); /* beyond_z */
    BUG(large_export) TTL_blocking_export(a, corner); /* large_export */
    BUG(large_import) TTL_import(a, corner, &event); /* large_import */

    const TTL_tile_t astray = {TTL_create_shape(4, 1), TTL_create_offset(0, 4)}, all = {shape, TTL_create_offset(0)};
    BUG(astray_double) {
        TTL_export_double_const_float_tensor_buffering_t s = TTL_start_export_double_buffering(near[0][0], near[1][0], left, &event);
        TTL_step_buffering(&s, astray); /* astray_double */
    }
    BUG(astray_simplex) {
        TTL_simplex_const_float_tensor_buffering_t s =
            TTL_start_simplex_buffering(near[0][0], near[0][1], near[0][2], left, right, &event, &other, astray);
        TTL_step_buffering(&s, astray, astray); /* astray_simplex */
    }
    BUG(astray_duplex) {
        TTL_duplex_const_float_tensor_buffering_t s = TTL_start_duplex_buffering(left, near[0][0], right, near[1][0], &pair, all);
        TTL_step_buffering(&s, all, astray); /* astray_duplex */
    }
    TTL_export_ring_const_float_tensor_buffering_t writer = TTL_start_export_ring_buffering(near[0][0], sizeof near[0][0], right, &events);
    BUG(astray_ring) TTL_step_buffering(&writer, astray); /* astray_ring */
    BUG(full_export_ring) TTL_step_buffering(&writer, all); /* full_export_ring */
    TTL_finish_buffering(&writer);

    TTL_import_ring_const_float_tensor_buffering_t ring =
        TTL_start_import_ring_buffering(near[0][0], sizeof near[0][0], *TTL_to_const_tensor(&left), &events); /* no_ring_finish */
    BUG(full_import_ring) TTL_step_buffering(&ring, all); /* full_import_ring */
    for (int i = 0; i < 3; i++) TTL_step_buffering(&ring, TTL_get_tile(i, rows));
    const TTL_int_float_sub_tensor_t first = TTL_step_buffering(&ring, TTL_get_tile(3, rows));
    TTL_step_buffering(&ring, TTL_get_tile(0, rows)); /* started: stale */
    BUG(stale) TTL_read_tensor(first, 0); /* stale */
    BUG(no_ring_finish) return 0;
    TTL_finish_buffering(&ring);

    for (int round = 0; round < 2; round++) {
        TTL_duplex_const_float_tensor_buffering_t duplex =
            TTL_start_duplex_buffering(left, near[0][0], right, near[1][0], &pair, TTL_get_tile(0, rows)); /* no_finish restart */
        TTL_step_buffering(&duplex, TTL_get_tile(0, rows), TTL_get_tile(0, rows));
        BUG(no_finish) return 0;
        BUG(restart) if (!round) continue;
        TTL_finish_buffering(&duplex);
    }
    printf("%g", far[1][5]);
}
