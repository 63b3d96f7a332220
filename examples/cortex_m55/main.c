/* A Bayer frame goes through a camera front end, a resize and two int8 layers. The frame and the weights are made up.
 * Each stage prints a checksum of its output, which is the same on any processor. */
#include "kernels/dense.h"
#include "kernels/depthwise.h"
#include "kernels/front_end.h"
#include "kernels/resize.h"

int puts(const char *line);

enum { WIDTH = 128, HEIGHT = 96, SIDE = 48, HALF = SIDE / 2, FILTERS = 8, ZERO = -128 };

static char scratchpad[32768];
static uint16_t frame[HEIGHT][WIDTH];
static int8_t picture[HEIGHT][WIDTH * 3], small[SIDE][SIDE * 3];
static int8_t features[HALF][HALF * FILTERS], result[HALF][HALF * FILTERS];
static int8_t curve[256], dense_weights[FILTERS * 27], depthwise_weights[FILTERS * 9];

static const int32_t bias[FILTERS] = {900, -300, 4000, 0, 12000, -2500, 700, 8000};
static const int32_t multiplier[FILTERS] = {
    1100000000, 1250000000, 1400000000, 1550000000, 1700000000, 1850000000, 2000000000, 2147000000,
};
static const int32_t shift[FILTERS] = {-8, -8, -9, -8, -9, -9, -8, -9};

static int noise(int limit)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (int)((state >> 16) % (uint32_t)limit);
}

static void make_up_inputs(void)
{
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) frame[y][x] = (uint16_t)(64 + (x & 1 ? 6 * x : 8 * y) + noise(128));
    for (int level = 0; level < 256; level++) curve[level] = (int8_t)(ZERO + level * (510 - level) / 255);
    for (int i = 0; i < FILTERS * 27; i++) dense_weights[i] = (int8_t)(noise(200) - 80);
    for (int i = 0; i < FILTERS * 9; i++) depthwise_weights[i] = (int8_t)(noise(200) - 80);
}

/* Returns the status. */
static int report(const char *stage, int status, const void *output, size_t bytes)
{
    uint32_t hash = 2166136261u; /* FNV-1a */
    for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const uint8_t *)output)[i]) * 16777619u;
    char line[32], *end = line;
    while (*stage) *end++ = *stage++;
    *end++ = ' ';
    for (int bit = 28; bit >= 0; bit -= 4) *end++ = "0123456789abcdef"[hash >> bit & 15];
    *end = 0;
    puts(status == TTLGEN_OK ? line : "A kernel refused its arguments.");
    return status;
}

#define SCRATCH .scratch = {scratchpad, sizeof scratchpad}
#define QUANTISED .bias = {bias}, .multiplier = {multiplier}, .shift = {shift}, .src_zero = ZERO, .dst_zero = ZERO
#define RUN(kernel, output, ...) \
    report(#kernel, kernel(&(kernel##_args){.dst = {output[0], sizeof output[0]}, SCRATCH, __VA_ARGS__}), \
        output, sizeof output)

int main(void)
{
    make_up_inputs();
    return RUN(front_end, picture, .width = WIDTH, .height = HEIGHT, .src = {frame[0], WIDTH}, .curve = curve) ||
           RUN(resize, small, .width = SIDE, .height = SIDE, .src = {picture[0], WIDTH, HEIGHT, WIDTH * 3}) ||
           RUN(dense, features, .src = {small[0], SIDE * 3}, .weights = {dense_weights}, QUANTISED) ||
           RUN(depthwise, result, .src = {features[0], HALF * FILTERS}, .weights = {depthwise_weights}, QUANTISED);
}
