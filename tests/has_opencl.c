/* Succeeds if the first OpenCL device can build a program. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

int main(void)
{
    const char *source = "__kernel void nothing(void) {}";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    return clBuildProgram(clCreateProgramWithSource(context, 1, &source, NULL, NULL), 1, &device, "", NULL, NULL) != CL_SUCCESS;
}
