/* Calls the kernels of test_c_api.py as a C program does. Every tensor has an allocation of exactly its size. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffered.h"
#include "pairs.h"

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
/* One change to good arguments gives this status, and nothing is written. */
#define CHECK_STATUS(status, change) do { \
        pairs_args args = good; \
        change; \
        CHECK(pairs(&args) == status && dst[0] == -1 && !memcmp(dst, dst + 1, (COUNT - 1) * sizeof *dst)); \
    } while (0)

enum { WIDTH = 1003, HEIGHT = 500, COUNT = WIDTH * HEIGHT };

static size_t allocations;
void *__real_malloc(size_t bytes);
void *__wrap_malloc(size_t bytes) { return allocations++, __real_malloc(bytes); }

static int is_right(const uint8_t *src, ptrdiff_t stride, int16_t *dst)
{
    int wrong = 0;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            wrong += dst[y * WIDTH + x] != 3 * src[y * stride + x] + (x && y ? src[(y - 1) * stride + x - 1] : 0);
    memset(dst, -1, COUNT * sizeof *dst);
    return !wrong;
}

int main(void)
{
    uint8_t *const src = calloc(COUNT, 1);
    int16_t *const dst = memset(calloc(COUNT, sizeof *dst), -1, COUNT * sizeof *dst);
    char *const scratch = calloc(PAIRS_SCRATCH_BYTES + 1, 1);
    for (int i = 0; i < COUNT; i++) src[i] = (uint8_t)rand();
    const pairs_args good = {.width = WIDTH, .height = HEIGHT, .src = {src, WIDTH, 0}, .dst = {dst, WIDTH, 0}, .gain = 3};

    CHECK(pairs(NULL) == TTLGEN_ERROR_POINTER);
    CHECK_STATUS(TTLGEN_ERROR_POINTER, args.src.data = NULL);
    CHECK_STATUS(TTLGEN_ERROR_POINTER, args.dst.data = (void *)((char *)dst + 1));
    CHECK_STATUS(TTLGEN_ERROR_SIZE, args.width = -1);
    CHECK_STATUS(TTLGEN_ERROR_SIZE, args.height = PTRDIFF_MAX);
    CHECK_STATUS(TTLGEN_ERROR_SIZE, args.src.row_stride = PTRDIFF_MAX);
    CHECK_STATUS(TTLGEN_ERROR_SIZE, args.dst.row_stride = PTRDIFF_MIN);
    CHECK_STATUS(TTLGEN_ERROR_OVERLAP, args.dst.row_stride = WIDTH - 1);
    CHECK_STATUS(TTLGEN_ERROR_OVERLAP, args.src.data = (uint8_t *)(dst + COUNT) - 1);
    CHECK_STATUS(TTLGEN_ERROR_MEMORY, (args.scratch.data = scratch, args.scratch.bytes = PAIRS_SCRATCH_BYTES - 1));
    CHECK_STATUS(TTLGEN_OK, (args.width = 0, args.src.data = NULL));
    CHECK(pairs_batch(&good, 2) == TTLGEN_ERROR_OVERLAP);
    CHECK(pairs_batch(&good, -1) == TTLGEN_ERROR_SIZE);
    CHECK(pairs_batch(&good, 0) == TTLGEN_OK && dst[0] == -1);

    CHECK(pairs(&good) == TTLGEN_OK && is_right(src, WIDTH, dst));
    pairs_args args = good;
    args.scratch.data = scratch + 1, args.scratch.bytes = PAIRS_SCRATCH_BYTES, allocations = 0;
    CHECK(pairs(&args) == TTLGEN_OK && is_right(src, WIDTH, dst) && allocations == 0);
    args.src.data = src + COUNT - WIDTH, args.src.row_stride = -WIDTH;
    CHECK(pairs(&args) == TTLGEN_OK && is_right(args.src.data, -WIDTH, dst));
    args.src.row_stride = 0;
    CHECK(pairs(&args) == TTLGEN_OK && is_right(args.src.data, 0, dst));

    buffered_args tiled = {.width = WIDTH, .height = HEIGHT, .src = {src, WIDTH, 0}, .dst = {dst, WIDTH, 0}, .gain = 3};
    CHECK(buffered(&tiled) == TTLGEN_OK && is_right(src, WIDTH, dst) && allocations > 0);
    tiled.scratch.data = calloc(BUFFERED_SCRATCH_BYTES, 1), tiled.scratch.bytes = BUFFERED_SCRATCH_BYTES, allocations = 0;
    CHECK(buffered(&tiled) == TTLGEN_OK && is_right(src, WIDTH, dst) && allocations == 0);
    tiled.src.data = src + COUNT - WIDTH, tiled.src.row_stride = -WIDTH;
    CHECK(buffered(&tiled) == TTLGEN_ERROR_SIZE && dst[0] == -1);

    free(src), free(dst), free(scratch), free(tiled.scratch.data);
    return 0;
}
