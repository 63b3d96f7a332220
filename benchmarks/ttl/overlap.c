/* How much of the copying each scheme hides behind computing, with the engine in examples/thread_dma. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "TTL/pipelines/TTL_ring_scheme.h"

enum { WIDTH = 4000, HEIGHT = 4000, TILE_WIDTH = 1000, TILE_HEIGHT = 16, ROOM = TILE_WIDTH * TILE_HEIGHT, ROUNDS = 5 };
static _Alignas(64) uint held[2][TTL_RING_DEPTH][ROOM];
static TTL_const_ext_uint_tensor_t source;
static TTL_ext_uint_tensor_t target;
static TTL_tiler_t tiler;
static int work; /* mixing steps for each element */

static uint mix(uint value) { return (value ^ value >> 7) * 2654435761u; }

static __attribute__((noinline)) void compute(const uint *restrict in, uint *restrict out) {
    for (int at = 0; at < ROOM; at += 64) {
        uint values[64];
        memcpy(values, in + at, sizeof values);
        for (int step = 0; step < work; step++)
            for (int i = 0; i < 64; i++) values[i] = mix(values[i]);
        memcpy(out + at, values, sizeof values);
    }
}

#define EACH_TILE(i) for (int i = 0; i < TTL_number_of_tiles(tiler); i++)

static void computing_alone(void) { EACH_TILE(i) compute(held[0][0], held[1][0]); }

static void duplex(void) {
    TTL_event_t events[2] = {TTL_get_event(), TTL_get_event()};
    TTL_duplex_const_uint_tensor_buffering_t scheme = TTL_start_duplex_buffering(
        TTL_create_ext_tensor((uint *)source.base, source.shape), held[0][0], target, held[1][0], &events, TTL_get_tile(0, tiler));
    EACH_TILE(i) {
        const TTL_io_uint_tensor_t io = TTL_step_buffering(&scheme, TTL_get_tile(i, tiler), TTL_get_tile(i, tiler));
        compute(io.imported_to.tensor.base, io.to_export_from.tensor.base);
    }
    TTL_finish_buffering(&scheme);
}

#define RUN(reader, writer, ahead) \
    EACH_TILE(i) { \
        const uint *const in = TTL_step_buffering(&reader, TTL_get_tile(i + ahead, tiler)).tensor.base; \
        compute(in, TTL_step_buffering(&writer, TTL_get_tile(i, tiler)).tensor.base); \
    } \
    TTL_finish_buffering(&reader), TTL_finish_buffering(&writer)

static void double_buffered(void) {
    TTL_event_t in = TTL_get_event(), out = TTL_get_event();
    TTL_import_double_const_uint_tensor_buffering_t reader =
        TTL_start_import_double_buffering(held[0][0], held[0][1], source, &in, TTL_get_tile(0, tiler));
    TTL_export_double_const_uint_tensor_buffering_t writer = TTL_start_export_double_buffering(held[1][0], held[1][1], target, &out);
    RUN(reader, writer, 1);
}

static void ring(void) {
    TTL_event_t in[TTL_RING_DEPTH], out[TTL_RING_DEPTH];
    TTL_import_ring_const_uint_tensor_buffering_t reader = TTL_start_import_ring_buffering((uint *)held[0], sizeof held[0][0], source, &in);
    TTL_export_ring_const_uint_tensor_buffering_t writer = TTL_start_export_ring_buffering((uint *)held[1], sizeof held[1][0], target, &out);
    for (int i = 0; i < TTL_RING_DEPTH - 1; i++) TTL_step_buffering(&reader, TTL_get_tile(i, tiler));
    RUN(reader, writer, TTL_RING_DEPTH - 1);
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

static bool is_right(void) {
    for (size_t i = 0; i < (size_t)WIDTH * HEIGHT; i += 997) {
        uint value = source.base[i];
        for (int step = 0; step < work; step++) value = mix(value);
        if (target.base[i] != value) return false;
        target.base[i] = 0;
    }
    return true;
}

/* A new thread inherits this. Unpinned, the two can share one CPU for seconds. */
static int move_to(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    return sched_setaffinity(0, sizeof set, &set);
}

int main(void) {
    void (*const runs[])(void) = {computing_alone, duplex, double_buffered, ring};
    const TTL_shape_t shape = TTL_create_shape(WIDTH, HEIGHT);
    uint *const from = malloc(sizeof(uint[WIDTH][HEIGHT])), *const to = malloc(sizeof(uint[WIDTH][HEIGHT]));
    if (!from || !to || move_to(1) || dma_open() || move_to(0)) return fprintf(stderr, "cannot start\n"), 1;
    for (uint i = 0; i < WIDTH * HEIGHT; i++) from[i] = i + 1, to[i] = 0;
    source = TTL_create_const_ext_tensor(from, shape), target = TTL_create_ext_tensor(to, shape);
    tiler = TTL_create_tiler(shape, TTL_create_shape(TILE_WIDTH, TILE_HEIGHT));
    printf("| Steps | Computing alone, ms | duplex | double | ring | duplex / double |\n|---|---|---|---|---|---|\n");
    for (work = 4; work <= 64; work *= 2) {
        double best[] = {1e9, 1e9, 1e9, 1e9};
        for (int round = 0; round < 4 * ROUNDS; round++) {
            const double start = now();
            runs[round % 4]();
            const double time = now() - start;
            if (time < best[round % 4]) best[round % 4] = time;
            if (round % 4 && !is_right()) return fprintf(stderr, "wrong result\n"), 1;
        }
        printf("| %d | %.1f | %.1f | %.1f | %.1f | %.2f |\n", work, best[0], best[1], best[2], best[3], best[1] / best[2]);
    }
    dma_close();
}
