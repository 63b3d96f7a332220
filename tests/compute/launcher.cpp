// Launches a kernel of test_c_api.py from C++.
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "buffered_cl.h"
#include "pairs.h"
#include "pairs_cl.h"

#define CHECK(condition) ((condition) ? (void)0 : (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)))

// Gives another thread its chance between any two arguments.
extern "C" cl_int __real_clSetKernelArg(cl_kernel, cl_uint, size_t, const void *);
extern "C" cl_int __wrap_clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value)
{
    std::this_thread::yield();
    return __real_clSetKernelArg(kernel, index, bytes, value);
}

static cl_int state_of(cl_event event)
{
    cl_int state;
    CHECK(!clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr));
    return state;
}

static cl_uint references_to(cl_program program)
{
    cl_uint count;
    CHECK(!clGetProgramInfo(program, CL_PROGRAM_REFERENCE_COUNT, sizeof count, &count, nullptr));
    return count;
}

int main()
{
    cl_platform_id platform;
    cl_device_id device;
    CHECK(!clGetPlatformIDs(1, &platform, nullptr) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    uint8_t src[] = {99, 1, 2, 3, 99, 4, 5, 6};
    int16_t dst[12];
    cl_mem input = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof src, src, nullptr);
    cl_mem output = clCreateBuffer(context, 0, sizeof dst, nullptr, nullptr);

    pairs_cl first, second;
    CHECK(pairs_cl_build(&first, context, device) == TTLGEN_OK);
    const cl_uint references = references_to(first.program);
    CHECK(pairs_cl_from_program(&second, first.program, device) == TTLGEN_OK);
    pairs_cl_release(&first);
    pairs_cl_release(&first);
    CHECK(!first.program && references_to(second.program) == references);

    const pairs_cl_args good = {3, 2, {input, 1, 4, 0}, {output, 0, 3, 6}, 10};
    cl_event start = clCreateUserEvent(context, nullptr), done;
    CHECK(pairs_cl_launch_batch(&second, queue, &good, 2, 1, &start, &done) == TTLGEN_OK);
    CHECK(!clFlush(queue) && state_of(done) > CL_RUNNING);
    CHECK(!clSetUserEventStatus(start, CL_COMPLETE));
    CHECK(!clEnqueueReadBuffer(queue, output, CL_TRUE, 0, sizeof dst, dst, 1, &done, nullptr));
    const int16_t expected[] = {10, 20, 30, 40, 51, 62};
    for (int i = 0; i < 12; i++) CHECK(dst[i] == expected[i % 6]);

#define CHECK_STATUS(status, change) do { \
        pairs_cl_args args = good; \
        change; \
        CHECK(pairs_cl_launch(&second, queue, &args, 0, nullptr, &done) == status); \
    } while (0)
    CHECK_STATUS(TTLGEN_ERROR_POINTER, args.src.buffer = nullptr);
    CHECK_STATUS(TTLGEN_ERROR_BOUNDS, args.src.offset = 2);
    CHECK_STATUS(TTLGEN_ERROR_BOUNDS, args.src.row_stride = -4);
    CHECK_STATUS(TTLGEN_ERROR_BOUNDS, args.dst.offset = INT64_MAX);
    CHECK_STATUS(TTLGEN_ERROR_SIZE, args.height = -1);
    CHECK_STATUS(TTLGEN_ERROR_OVERLAP, args.src.buffer = output);
    CHECK_STATUS(TTLGEN_OK, (args.src.buffer = output, args.src.offset = 12));
    CHECK_STATUS(TTLGEN_OK, (args.width = 0, done = nullptr));
    CHECK(!clWaitForEvents(1, &done));
    CHECK(pairs_cl_launch(&second, nullptr, &good, 0, nullptr, nullptr) == CL_INVALID_COMMAND_QUEUE);

    std::vector<std::thread> threads;
    for (int16_t gain = 1; gain <= 4; gain++)
        threads.emplace_back([=, &second] {
            cl_mem own = clCreateBuffer(context, 0, sizeof dst, nullptr, nullptr);
            for (int16_t round = 1, first; round <= 20; round++) {
                const pairs_cl_args args = {3, 2, {input, 1, 4, 0}, {own, 0, 3, 6}, int16_t(100 * gain + round)};
                CHECK(pairs_cl_launch(&second, queue, &args, 0, nullptr, nullptr) == TTLGEN_OK);
                CHECK(!clEnqueueReadBuffer(queue, own, CL_TRUE, 0, sizeof first, &first, 0, nullptr, nullptr) && first == args.gain);
            }
        });
    for (std::thread &thread : threads) thread.join();

    const char *text = "__kernel void pairs_cpu(void) {}";
    cl_program relaxed = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    CHECK(!clBuildProgram(relaxed, 1, &device, "-cl-no-signed-zeros", nullptr, nullptr));
    CHECK(pairs_cl_from_program(&first, relaxed, device) == CL_INVALID_BUILD_OPTIONS);

    buffered_cl other;
    CHECK(buffered_cl_from_program(&other, second.program, device) == CL_INVALID_KERNEL_NAME);
    buffered_cl_release(&other);
    ttlgen_device small = second.device;
    small.local_bytes = buffered_cl_local_bytes(&small) - 1;
    buffered_cl_args args = {3, 2, {input, 1, 4, 0}, {output, 0, 3, 6}, 10};
    const ttlgen_buffer buffers[] = {{input, 0, sizeof src}, {output, 0, sizeof dst}};
    ttlgen_launch launch;
    CHECK(buffered_cl_plan(&args, 1, &small, buffers, &launch) == TTLGEN_ERROR_MEMORY);

    pairs_cl_release(&second);
    CHECK(pairs_cl_launch(&second, queue, &good, 0, nullptr, nullptr) != TTLGEN_OK);
    CHECK(pairs(nullptr) == TTLGEN_ERROR_POINTER);
}
