// Runs the GPU's schedule of a product of test_plans.py, through its launcher and as a host of one's own would.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include "product_cl.h"

#define CHECK(condition) ((condition) ? (void)0 : (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)))

enum { LONGEST = 1 << 18 };
static cl_context context;
static cl_mem ones;
static product_cl kernel;

// The dot product of k ones, times alpha.
static product_cl_args dot(int64_t k, float alpha)
{
    const cl_mem c = clCreateBuffer(context, 0, sizeof(float), nullptr, nullptr);
    return {1, 1, k, {ones, 0, k, 1, 0}, {ones, 0, 1, 1, 0, 0}, {c, 0, 1, 0}, alpha, 0};
}

static void check_result(cl_command_queue queue, const product_cl_args &args, cl_event done)
{
    float result;
    CHECK(!clEnqueueReadBuffer(queue, args.c.buffer, CL_TRUE, 0, sizeof result, &result, 1, &done, nullptr));
    CHECK(result == args.alpha * float(args.k));
    CHECK(!clReleaseEvent(done) && !clReleaseMemObject(args.c.buffer));
}

static cl_event launch(cl_command_queue queue, const product_cl_args &args, cl_event wait_for = nullptr)
{
    cl_event done;
    CHECK(!product_cl_launch(&kernel, queue, &args, wait_for != nullptr, wait_for ? &wait_for : nullptr, &done));
    return done;
}

static void a_held_queue_delays_no_other(cl_command_queue held, cl_command_queue other)
{
    const product_cl_args first = dot(LONGEST, 1), second = dot(LONGEST, 2), third = dot(LONGEST, 3);
    const cl_event gate = clCreateUserEvent(context, nullptr), open = clCreateUserEvent(context, nullptr);
    CHECK(!clSetUserEventStatus(open, CL_COMPLETE));
    const cl_event late = launch(held, first, gate), later = launch(held, second, open);
    CHECK(!clFlush(held));
    check_result(other, third, launch(other, third));
    for (const cl_event event : {late, later}) { // they share a workspace, so even out of order neither has run
        cl_int state;
        CHECK(!clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr));
        CHECK(state > CL_RUNNING);
    }
    CHECK(!clSetUserEventStatus(gate, CL_COMPLETE));
    check_result(held, first, late);
    check_result(held, second, later);
}

static void threads_share(const std::vector<cl_command_queue> &queues)
{
    std::vector<std::thread> threads;
    for (size_t t = 0; t < 4; t++)
        threads.emplace_back([t, queue = queues[t % queues.size()]] {
            std::vector<std::pair<product_cl_args, cl_event>> calls;
            for (int alpha = 1; alpha <= 12; alpha++) {
                const product_cl_args args = dot(LONGEST - 4096 * t, float(alpha));
                calls.emplace_back(args, launch(queue, args));
            }
            for (const auto &call : calls) check_result(queue, call.first, call.second);
        });
    for (std::thread &thread : threads) thread.join();
}

// As docs/opencl.md describes. Without `is_full`, the host knows nothing of workspaces.
static void own_host(cl_command_queue queue, bool is_full)
{
    product_cl_args args = dot(LONGEST, 5);
    const ttlgen_buffer buffers[] = {{ones, 0, 4 * LONGEST}, {ones, 0, 4 * LONGEST}, {args.c.buffer, 0, 4}};
    ttlgen_plan plan = {1, 0, 0, {}};
    CHECK(is_full ? !product_cl_full_plan(&args, 1, &kernel.device, buffers, &plan) && plan.count == 2
                  : !product_cl_plan(&args, 1, &kernel.device, buffers, plan.launches));
    const cl_mem workspace = is_full ? clCreateBuffer(context, 0, plan.workspace_bytes, nullptr, nullptr) : nullptr;
    cl_event done = nullptr;
    for (int64_t step = 0; step < plan.count; step++) {
        const ttlgen_launch &each = plan.launches[step];
        const cl_kernel entry = clCreateKernel(kernel.program, product_cl_entry(each.entry), nullptr);
        cl_uint index = 0;
        const auto give = [&](const auto &...values) {
            for (const cl_int status : {clSetKernelArg(entry, index++, sizeof values, &values)...}) CHECK(!status);
        };
        give(args.m, args.n, args.k, each.batches);
        give(args.a.buffer, args.a.offset, args.a.row_stride, args.a.column_stride, args.a.batch_stride);
        give(args.b.buffer, args.b.offset, args.b.row_stride, args.b.column_stride, args.b.batch_stride, args.b.packing);
        give(args.c.buffer, args.c.offset, args.c.row_stride, args.c.batch_stride, args.alpha, args.beta);
        if (plan.count > 1) give(workspace, plan.parts, step);
        const std::vector<size_t> global(each.global_size, each.global_size + 3), local(each.local_size, each.local_size + 3);
        CHECK(!clEnqueueNDRangeKernel(queue, entry, 3, nullptr, global.data(), local.data(), 0, nullptr, &done));
    }
    check_result(queue, args, done);
}

int main(int, char **arguments)
{
    cl_platform_id platform;
    cl_device_id device;
    CHECK(!clGetPlatformIDs(1, &platform, nullptr) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    std::vector<float> content(LONGEST, 1);
    ones = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(float) * LONGEST, content.data(), nullptr);

    std::ifstream file(arguments[1]);
    const std::string source(std::istreambuf_iterator<char>(file), {});
    const char *text = source.c_str();
    const cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    CHECK(!clBuildProgram(program, 1, &device, "-cl-std=CL1.2 -DTTLGEN_GPU=1", nullptr, nullptr));
    CHECK(product_cl_from_program(&kernel, program, device) == TTLGEN_OK);
    kernel.device.compute_units = 8;

    std::vector<cl_command_queue> queues;
    for (const int properties : {0, 0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE})
        if (const cl_command_queue queue = clCreateCommandQueue(context, device, properties, nullptr)) queues.push_back(queue);
    own_host(queues[0], false);
    own_host(queues[0], true);
    a_held_queue_delays_no_other(queues[1], queues[0]);
    a_held_queue_delays_no_other(queues.back(), queues[0]);
    threads_share(queues);

    const product_cl_args args = dot(LONGEST, 7);
    const cl_event done = launch(queues[0], args);
    product_cl_release(&kernel); // while its launches may still run
    check_result(queues[0], args, done);
}
