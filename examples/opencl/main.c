/* Runs a kernel on the first OpenCL device, through its generated launcher. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/rise_cl.h"

enum { WIDTH = 301, HEIGHT = 203, PIXELS = WIDTH * HEIGHT };

static void check(int status, const char *step)
{
    if (status != 0) {
        fprintf(stderr, "%s failed with status %d\n", step, status);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    static uint8_t image[PIXELS];
    static int16_t result[PIXELS];
    for (int i = 0; i < PIXELS; i++)
        image[i] = (uint8_t)rand();

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "Finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "Finding a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "Creating a context");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "Creating a queue");
    cl_mem src = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof image, image, &status);
    check(status, "Creating the input");
    cl_mem dst = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof result, NULL, &status);
    check(status, "Creating the output");

    rise_cl kernel;
    check(rise_cl_build(&kernel, context, device), "Building");
    const rise_cl_args args = {
        .width = WIDTH,
        .height = HEIGHT,
        .src = {.buffer = src, .row_stride = WIDTH},
        .dst = {.buffer = dst, .row_stride = WIDTH},
    };
    check(rise_cl_launch(&kernel, queue, &args, 0, NULL, NULL), "Launching");
    check(clEnqueueReadBuffer(queue, dst, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL), "Reading");

    rise_cl_release(&kernel);
    clReleaseMemObject(src);
    clReleaseMemObject(dst);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);

    for (int i = 0; i < PIXELS; i++)
        check(result[i] != image[i] - (i < WIDTH ? 0 : image[i - WIDTH]), "Comparing");
    printf("OpenCL: all %d x %d pixels are right\n", WIDTH, HEIGHT);
    return EXIT_SUCCESS;
}
