/* Packs b of the kernel `product`, in C or through the OpenCL launcher, and tries blocks that do not suit. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>

enum { M = 3, N = 21, K = 9 };
static uint8_t a[M][K];
static int8_t b[K][N];
static int32_t c[M][N];

#ifdef IN_OPENCL
#include "product_cl.c"
typedef product_cl_args arguments;
static product_cl kernel;
static cl_context context;
static cl_command_queue queue;
#define PLACED(array) .buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof array, array, NULL)

static void start(void)
{
    cl_platform_id platform;
    cl_device_id device;
    assert(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    assert(!product_cl_build(&kernel, context, device));
}
static size_t packed_bytes(const arguments *args) { return product_cl_packed_bytes(&kernel, args); }
static int pack(arguments *args, size_t bytes)
{
    return product_cl_pack(&kernel, queue, args, clCreateBuffer(context, 0, bytes, NULL, NULL), 0, NULL, NULL);
}
static int run(const arguments *args)
{
    const int status = product_cl_launch(&kernel, queue, args, 0, NULL, NULL);
    return status ? status : clEnqueueReadBuffer(queue, args->c.buffer, CL_TRUE, 0, sizeof c, c, 0, NULL, NULL);
}
#else
#include "product.c"
typedef product_args arguments;
#define PLACED(array) .data = array[0]
#define start()
#define packed_bytes product_packed_bytes
#define run product
static char *memory;
static int pack(arguments *args, size_t bytes)
{
    memory = realloc(memory, bytes + 1);
    return product_pack(args, memory + 1, bytes);
}
#endif

int main(void)
{
    for (int s = 0; s < K; s++) {
        for (int y = 0; y < M; y++) a[y][s] = (uint8_t)(255 - 61 * y * s);
        for (int x = 0; x < N; x++) b[s][x] = (int8_t)(x * s * 37 % 256 - 128);
    }
    start();
    arguments args = {.m = M, .n = N, .k = K, .alpha = 1, .a_zero = 3, .b_zero = 127,
        .a = {PLACED(a), .row_stride = K, .column_stride = 1},
        .b = {PLACED(b), .row_stride = N, .column_stride = 1},
        .c = {PLACED(c), .row_stride = N}};
    arguments other = args;
    other.k = -1;
    assert(packed_bytes(&other) == 0 && pack(&other, 64) == TTLGEN_ERROR_SIZE);
    other.n = other.k = PTRDIFF_MAX / 2;
    assert(packed_bytes(&other) == 0);
    assert(pack(&args, packed_bytes(&args) - 1) == TTLGEN_ERROR_MEMORY && !args.b.packing);
    assert(pack(&args, packed_bytes(&args)) == TTLGEN_OK && run(&args) == TTLGEN_OK);
    for (int y = 0; y < M; y++)
        for (int x = 0; x < N; x++) {
            for (int s = 0; s < K; s++) c[y][x] -= (a[y][s] - 3) * (b[s][x] - 127);
            assert(c[y][x] == 0);
        }

    other = args, other.n--;
    assert(run(&other) == TTLGEN_ERROR_PACKING);
    other = args, other.k--;
    assert(run(&other) == TTLGEN_ERROR_PACKING);
#ifdef IN_OPENCL
    kernel.device.identity++;
    assert(run(&args) == TTLGEN_ERROR_PACKING);
#endif
    assert(pack(&args, packed_bytes(&args)) == TTLGEN_ERROR_PACKING);
    return 0;
}
