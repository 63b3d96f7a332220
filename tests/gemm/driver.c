/* Runs the kernel `product` on each case in the standard input, and writes its status and c to the standard output.
 * A case is m, n, k, the strides of a and b, and the bytes of scratch (or 0), and then a, b and c. */
#include <stdio.h>
#include <stdlib.h>

static int heap_is_full;
void *heap(size_t bytes) { return heap_is_full ? NULL : malloc(bytes); }
#define malloc heap
#include "product.c"
#undef malloc

/* With not a byte to spare, for the sanitizers. */
static void *read_array(size_t size, int64_t count)
{
    void *const array = malloc(size * (size_t)count);
    if (fread(array, size, (size_t)count, stdin) != (size_t)count) abort();
    return array;
}

int main(void)
{
    for (int64_t h[8]; fread(h, sizeof h, 1, stdin);) {
        product_args args = {.m = h[0], .n = h[1], .k = h[2], .alpha = 3, .beta = 2};
        args.a.row_stride = h[3], args.a.column_stride = h[4], args.b.row_stride = h[5], args.b.column_stride = h[6];
        args.c.row_stride = args.n;
        args.a.data = read_array(sizeof *args.a.data, args.m * args.k);
        args.b.data = read_array(sizeof *args.b.data, args.k * args.n);
        args.c.data = read_array(sizeof *args.c.data, args.m * args.n);
        if (h[7] > 0) args.scratch.data = malloc(args.scratch.bytes = (size_t)h[7]);
        heap_is_full = h[7] != 0;
        putchar(product(&args));
        fwrite(args.c.data, sizeof *args.c.data, (size_t)(args.m * args.n), stdout);
        free((void *)args.a.data), free((void *)args.b.data), free(args.c.data), free(args.scratch.data);
    }
    return 0;
}
