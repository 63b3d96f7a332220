/* Runs c = a * b + c on the simulated board: once for each call of the engine that could fail. */
#include <stdio.h>

#include "board.h"
#include "kernels/product.c"

enum { M = 19, N = 21, K = 40 };
static board the_board;
static char scratch[PRODUCT_SCRATCH_BYTES];

int main(void) {
    int8_t *const a = (int8_t *)the_board.cache, *const b = a + 1024, *const c = b + 1024;
    const product_args args = {.m = M, .n = N, .k = K, .a = {a, K, 1, 0}, .b = {b, 1, K, 0, 0}, .c = {c, N, 0}, .alpha = 1, .beta = 1,
                               .scratch = {scratch, sizeof scratch}, .engine_context = &the_board};
    for (int failing = 1;; failing++) {
        memset(&the_board, 0, sizeof the_board), memset(c, 5, M * N);
        the_board.failing_call = failing;
        for (int i = 0; i < 2048; i++) a[i] = (int8_t)((i * i / 7 + failing) % 3 - 1);
        const int status = product(&args);
        assert(status == (the_board.calls >= failing ? TTLGEN_ERROR_TRANSFER : TTLGEN_OK) && !the_board.in_flight);
        for (int i = 0; i < M * N; i++) {
            int wanted = 5;
            for (int k = 0; k < K; k++) wanted += a[i / N * K + k] * b[i % N * K + k];
            assert(c[i] == wanted || (status && c[i] == 5));
        }
        if (!status) return printf("%d\n", failing - 1) < 0;
    }
}
