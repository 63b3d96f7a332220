/* Runs the launchers of test_devices.py on a pretend GPU, which builds and runs nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "crowded_cl.h"
#include "halved_cl.h"
#include "moved_cl.h"
#include "product_cl.h"

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

struct _cl_kernel { char name[64]; size_t limit, argument_bytes[128]; };
struct _cl_event { int references; };
struct _cl_mem { size_t bytes, origin; void *host; cl_mem parent; };

static const struct traits {
    const char *profile, *extensions, *platform, *driver, *options, *source;
    const char *small_entry; /* which takes groups of only 64 */
    size_t argument_bytes;
    const char *failing_entry;
    cl_int state; /* of every event */
} usual = {"FULL_PROFILE", "", "Mock", "1.0", "", "source", "", 1024, "", CL_COMPLETE};
static struct traits mock;
static int builds, buffers, allocations, events;
static struct { cl_kernel entry; size_t group; } launched;

static cl_int answer(const void *value, size_t bytes, size_t room, void *to, size_t *needed)
{
    if (needed) *needed = bytes;
    if (to && room < bytes) return CL_INVALID_VALUE;
    if (to) memcpy(to, value, bytes);
    return CL_SUCCESS;
}

#define QUERY size_t room, void *to, size_t *needed
#define VALUE(type, ...) answer((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), room, to, needed)
#define TEXT(text) answer(text, strlen(text) + 1, room, to, needed)

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, QUERY)
{
    switch (what) {
    case CL_DEVICE_TYPE: return VALUE(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_ENDIAN_LITTLE: return VALUE(cl_bool, CL_TRUE);
    case CL_DEVICE_SINGLE_FP_CONFIG: return VALUE(cl_device_fp_config, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return VALUE(cl_uint, 60);
    case CL_DEVICE_LOCAL_MEM_SIZE: return VALUE(cl_ulong, 65536);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return VALUE(size_t, 1024, 1024, 1024);
    case CL_DEVICE_MAX_PARAMETER_SIZE: return VALUE(size_t, mock.argument_bytes);
    case CL_DEVICE_PLATFORM: return VALUE(cl_platform_id, NULL);
    case CL_DEVICE_PROFILE: return TEXT(mock.profile);
    case CL_DEVICE_EXTENSIONS: return TEXT(mock.extensions);
    case CL_DRIVER_VERSION: return TEXT(mock.driver);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetMemObjectInfo(cl_mem buffer, cl_mem_info what, QUERY)
{
    if (what == CL_MEM_ASSOCIATED_MEMOBJECT) return VALUE(cl_mem, buffer->parent);
    if (what == CL_MEM_HOST_PTR) return VALUE(void *, buffer->host);
    return VALUE(size_t, what == CL_MEM_SIZE ? buffer->bytes : buffer->origin);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, QUERY) { return TEXT(mock.platform); }
cl_int clGetCommandQueueInfo(cl_command_queue queue, cl_command_queue_info what, QUERY) { return VALUE(cl_ulong, 0); }
cl_int clGetEventInfo(cl_event event, cl_event_info what, QUERY) { return VALUE(cl_int, mock.state); }
cl_int clGetProgramInfo(cl_program program, cl_program_info what, QUERY) { return TEXT(mock.source); }
cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info what, QUERY) { return TEXT(mock.options); }
cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, QUERY) { return VALUE(size_t, kernel->limit); }

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **lines, const size_t *lengths, cl_int *status)
{
    *status = CL_SUCCESS;
    return (cl_program)lines;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
    void (*notify)(cl_program, void *), void *data)
{
    builds++;
    return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status)
{
    *status = strstr(name, "_cpu") ? CL_INVALID_KERNEL_NAME : CL_SUCCESS;
    if (*status) return NULL;
    const cl_kernel kernel = calloc(1, sizeof *kernel);
    strcpy(kernel->name, name);
    kernel->limit = strcmp(name, mock.small_entry) ? 256 : 64;
    return kernel;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *status)
{
    *status = CL_SUCCESS, buffers++, allocations++;
    return calloc(1, sizeof(struct _cl_mem));
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value)
{
    kernel->argument_bytes[index] = bytes;
    for (cl_uint k = 0; k < index; k++) bytes += kernel->argument_bytes[k];
    return bytes > mock.argument_bytes ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset, const size_t *global,
    const size_t *local, cl_uint count, const cl_event *wait_for, cl_event *done)
{
    launched.entry = kernel, launched.group = local[0] * local[1] * local[2];
    if (!strcmp(kernel->name, mock.failing_entry)) return CL_OUT_OF_RESOURCES;
    if (done) *done = calloc(1, sizeof **done), events++, clRetainEvent(*done);
    return launched.group > kernel->limit ? CL_INVALID_WORK_GROUP_SIZE : CL_SUCCESS;
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event *wait_for, cl_event *done) { return CL_INVALID_OPERATION; }
cl_int clRetainEvent(cl_event event) { return event->references++, CL_SUCCESS; }
cl_int clReleaseEvent(cl_event event) { return events -= !--event->references, CL_SUCCESS; }
cl_int clRetainProgram(cl_program program) { return CL_SUCCESS; }
cl_int clReleaseProgram(cl_program program) { return CL_SUCCESS; }
cl_int clReleaseKernel(cl_kernel kernel) { return free(kernel), CL_SUCCESS; }
cl_int clReleaseMemObject(cl_mem buffer) { return free(buffer), buffers--, CL_SUCCESS; }

static struct _cl_mem memory[3] = {{.bytes = 1 << 30}, {.bytes = 1 << 30}, {.bytes = 1 << 30}};
static char chosen[64];

/* Builds and launches. Leaves the status in `status`, and the entry's name in `chosen`. */
#define RUN(kernel, ...) do { \
        kernel##_cl built; \
        status = kernel##_cl_build(&built, NULL, NULL); \
        if (!status) status = kernel##_cl_launch(&built, NULL, &(kernel##_cl_args){__VA_ARGS__}, 0, NULL, NULL); \
        strcpy(chosen, status ? "" : launched.entry->name); \
        kernel##_cl_release(&built); \
    } while (0)
#define HALVE(from, into) RUN(halved, .width = 1024, .height = 64, .src = {from, 0, 1024, 0}, .dst = {into, 0, 1024, 0})
#define TRANSPOSE(from) RUN(moved, 512, 512, 1, 1, 1, 1, .src = {from, 0, 512, 1}, .dst = {memory + 1, 0, 1, 512})
#define MULTIPLY() RUN(product, .m = 1024, .n = 1024, .k = 1024, .a = {memory, 0, 1024, 1}, .b = {memory + 1, 0, 1024, 1}, .c = {memory + 2, 0, 1024})

static void each_entry_has_its_own_limit(void)
{
    int status;
    char best[64];
    MULTIPLY();
    CHECK(!status && launched.group == 256);
    strcpy(best, chosen);
    mock.small_entry = "product_gpu_tiny";
    MULTIPLY();
    CHECK(!status && !strcmp(chosen, best));
    mock.small_entry = best;
    MULTIPLY();
    CHECK(!status && strcmp(chosen, best));

    mock.small_entry = "moved_gather";
    TRANSPOSE(memory);
    CHECK(!status && !strcmp(chosen, "moved_transpose"));
    mock.small_entry = "moved_transpose";
    TRANSPOSE(memory);
    CHECK(!status && strcmp(chosen, "moved_transpose"));

    mock.small_entry = "halved_gpu";
    HALVE(memory, memory + 1);
    CHECK(!status && launched.group > 64);
    mock.small_entry = "halved_gpu_aligned";
    HALVE(memory, memory + 1);
    CHECK(!status && launched.group == 64);
}

static void host_memory_lies_anywhere(void)
{
    int status;
    struct _cl_mem host = {.bytes = 1 << 20, .host = (void *)4096}, part = {.bytes = 1 << 19, .origin = 128, .parent = &host};
    struct _cl_mem same = {.bytes = 1 << 20, .host = (void *)8192};
    HALVE(&part, memory);
    CHECK(!strcmp(chosen, "halved_gpu_aligned"));
    HALVE(&host, &same);
    CHECK(status == TTLGEN_ERROR_OVERLAP);
    host.host = (void *)4100;
    HALVE(&part, memory);
    CHECK(!strcmp(chosen, "halved_gpu"));
    HALVE(memory, &host);
    CHECK(!strcmp(chosen, "halved_gpu"));
    host.host = (void *)4097;
    HALVE(&host, memory);
    CHECK(status == TTLGEN_ERROR_POINTER);
    TRANSPOSE(&host);
    CHECK(!strcmp(chosen, "moved_skewed"));
}

static void arguments_fit(void)
{
    int status;
#define IN(name) .name = {.buffer = memory, .width = 1, .height = 1, .depth = 1}
    RUN(crowded, 1, 1, 1, IN(a0), IN(a1), IN(a2), IN(a3), IN(a4), IN(a5), IN(a6), IN(a7), IN(a8), IN(a9), IN(a10), IN(a11), IN(a12), IN(a13),
        IN(a14), .dst = {.buffer = memory + 1, .channel_stride = 1});
    CHECK(!status && buffers == 0);
}

static int multiply_deeply(product_cl *kernel, int queue, int64_t m)
{
    const product_cl_args args = {m, 1, 1 << 20, {memory, 0, 1 << 20, 1}, {memory + 1, 0, 1, 1}, {memory + 2, 0, 1}, 1};
    return product_cl_launch(kernel, (cl_command_queue)&memory[queue], &args, 0, NULL, NULL);
}

static void workspaces_are_reused_and_released(void)
{
    product_cl kernel;
    CHECK(!product_cl_build(&kernel, NULL, NULL));
    allocations = 0;
    for (int queue = 0; queue < 3; queue++) CHECK(!multiply_deeply(&kernel, queue, 1) && allocations == 1);
    mock.state = CL_RUNNING;
    for (int call = 0; call < 9; call++) CHECK(!multiply_deeply(&kernel, call % 3, 1));
    CHECK(allocations == 3 && !strcmp(launched.entry->name, "product_gpu_sum"));
    CHECK(!multiply_deeply(&kernel, 0, 64) && allocations == 4 && buffers == 3);

    /* After a failure, earlier launches may still be using it. */
    mock.failing_entry = "product_gpu_sum";
    CHECK(multiply_deeply(&kernel, 0, 1) == CL_OUT_OF_RESOURCES && buffers == 2);
    mock.failing_entry = "", mock.state = CL_OUT_OF_RESOURCES;
    CHECK(!multiply_deeply(&kernel, 1, 1) && allocations == 5 && buffers == 1);
    product_cl_release(&kernel);
    CHECK(buffers == 0 && events == 0);
}

static void a_plan_needs_room_for_more_arguments(void)
{
    product_cl kernel;
    mock.argument_bytes = 168;
    CHECK(!product_cl_build(&kernel, NULL, NULL) && !multiply_deeply(&kernel, 0, 1) && buffers == 0);
    product_cl_release(&kernel);
}

static void check_refused(const char *words)
{
    halved_cl kernel;
    builds = 0;
    CHECK(halved_cl_build(&kernel, NULL, NULL) == TTLGEN_ERROR_DEVICE && builds == 0);
    CHECK(strstr(halved_cl_refusal(&kernel.device, NULL), words));
    CHECK(halved_cl_from_program(&kernel, NULL, NULL) == TTLGEN_ERROR_DEVICE);
}

static void unfit_devices_are_refused(void)
{
    int status;
    mock.profile = "EMBEDDED_PROFILE";
    check_refused("64-bit");
    mock.extensions = "cl_khr_fp16 cles_khr_int64", mock.argument_bytes = 64;
    check_refused("arguments");
    mock.argument_bytes = 256, mock.platform = "rusticl", mock.driver = "22.3.6";
    check_refused("25.0");
    mock.driver = "25.0.7";
    HALVE(memory, memory + 1);
    CHECK(!status);
}

static int status_with(const char *options)
{
    halved_cl kernel;
    mock.options = options;
    const int status = halved_cl_from_program(&kernel, NULL, NULL);
    halved_cl_release(&kernel);
    return status;
}

static void a_program_needs_its_options(void)
{
    CHECK(status_with("-DTTLGEN_GPU=1 -cl-fp32-correctly-rounded-divide-sqrt") == TTLGEN_OK);
    CHECK(status_with("-DTTLGEN_GPU=1") == CL_INVALID_BUILD_OPTIONS);
    mock.source = ""; /* a binary */
    CHECK(status_with("") == TTLGEN_OK);
    CHECK(status_with("-cl-mad-enable") == CL_INVALID_BUILD_OPTIONS);
}

int main(void)
{
    void (*const tests[])(void) = {each_entry_has_its_own_limit, host_memory_lies_anywhere, arguments_fit, unfit_devices_are_refused,
                                   a_program_needs_its_options, workspaces_are_reused_and_released, a_plan_needs_room_for_more_arguments};
    for (size_t k = 0; k < sizeof tests / sizeof *tests; k++) mock = usual, tests[k]();
}
