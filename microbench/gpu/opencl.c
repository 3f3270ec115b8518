/* OpenCL 1.2. The device code is embedded as text, and the driver compiles it. */
#define CL_TARGET_OPENCL_VERSION 120
#include "device.h"
#include "protocol.h"

#include <CL/cl.h>
#include <stddef.h>

#define CHECK(call) require(call, #call)

/* The assembler finds these through the include path. */
extern const char device_source[];
__asm__(".pushsection .rodata\n device_source:\n .incbin \"constants.h\"\n .incbin \"dialect.h\"\n"
        ".incbin \"kernels.h\"\n .byte 0\n .popsection");

enum { MOST = 64 };

static cl_device_id chosen;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernels[DEVICE_KERNEL_COUNT];
static cl_mem arena, sums, pinned;
static unsigned *on_host;
static uint64_t pinned_bytes;
/* The first and the latest command since the timer started. */
static cl_event first_event, last_event;

static void require(cl_int status, const char *call)
{
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_INVALID_BUFFER_SIZE)
        fail("too little device memory. Use a smaller size");
    if (status != CL_SUCCESS)
        fail("the device failed with OpenCL status %d in %.40s. Run perfprint doctor", status,
             call);
}

/* GPUs come first, over all platforms. */
static cl_device_id find(int index)
{
    cl_platform_id platforms[MOST];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MOST, platforms, &platform_count) != CL_SUCCESS || !platform_count)
        fail("there is no OpenCL driver" REMEDY
             "Install the device's, or pocl-opencl-icd for the CPU");
    const cl_device_type kinds[] = {CL_DEVICE_TYPE_GPU,
                                    CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CPU};
    int seen = 0;
    for (int kind = 0; kind < 2; kind++)
        for (cl_uint p = 0; p < platform_count && p < MOST; p++) {
            cl_device_id devices[MOST];
            cl_uint count = 0;
            cl_int status = clGetDeviceIDs(platforms[p], kinds[kind], MOST, devices, &count);
            require(status == CL_DEVICE_NOT_FOUND ? CL_SUCCESS : status, "clGetDeviceIDs");
            for (cl_uint d = 0; d < count && d < MOST; d++)
                if (seen++ == index)
                    return devices[d];
        }
    fail("there is no OpenCL device %d: %d are visible" REMEDY "Choose one of those", index, seen);
}

#define QUERY(what, into) CHECK(clGetDeviceInfo(chosen, CL_DEVICE_##what, sizeof into, &into, NULL))

struct device device_open(int index)
{
    struct device device = {0};
    cl_device_type type;
    cl_device_fp_config doubles;
    cl_uint units;
    size_t largest_block;
    chosen = find(index);
    QUERY(NAME, device.name);
    QUERY(TYPE, type);
    QUERY(GLOBAL_MEM_CACHE_SIZE, device.l2_bytes);
    QUERY(MAX_MEM_ALLOC_SIZE, device.free_bytes); /* OpenCL does not say what is free */
    QUERY(MAX_COMPUTE_UNITS, units);
    QUERY(MAX_WORK_GROUP_SIZE, largest_block);
    QUERY(DOUBLE_FP_CONFIG, doubles);
    device.has_doubles = doubles;
    device.is_cpu = type & CL_DEVICE_TYPE_CPU;
    device.units = units;
    device.largest_block = largest_block < 256 ? largest_block : 256;
    return device;
}

static void build_kernels(void)
{
#define AS_NAME(name) #name,
    static const char *const names[] = {DEVICE_KERNELS(AS_NAME)};
    const char *source = device_source;
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    require(status, "clCreateProgramWithSource");
    if (clBuildProgram(program, 1, &chosen, "-cl-std=CL1.2", NULL, NULL) != CL_SUCCESS) {
        static char log[1 << 16];
        CHECK(clGetProgramBuildInfo(program, chosen, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
        fail("the OpenCL driver did not compile the kernels: %.300s", log);
    }
    for (int i = 0; i < DEVICE_KERNEL_COUNT; i++) {
        kernels[i] = clCreateKernel(program, names[i], &status);
        require(status, "clCreateKernel");
    }
}

void device_allocate(uint64_t arena_bytes)
{
    cl_int status;
    context = clCreateContext(NULL, 1, &chosen, NULL, NULL, &status);
    require(status, "clCreateContext");
    queue = clCreateCommandQueue(context, chosen, CL_QUEUE_PROFILING_ENABLE, &status);
    require(status, "clCreateCommandQueue");
    arena = clCreateBuffer(context, CL_MEM_READ_WRITE, arena_bytes, NULL, &status);
    require(status, "clCreateBuffer");
    sums = clCreateBuffer(context, CL_MEM_READ_WRITE, SUMS * sizeof(unsigned), NULL, &status);
    require(status, "clCreateBuffer");
    build_kernels();
}

static void forget(cl_event *event)
{
    if (*event)
        CHECK(clReleaseEvent(*event));
    *event = NULL;
}

static cl_event *next_event(void)
{
    forget(&last_event);
    return first_event ? &last_event : &first_event;
}

void device_launch(const struct launch *it)
{
    const void *values[] = {&arena, &sums, &it->given};
    const size_t sizes[] = {sizeof arena, sizeof sums, sizeof it->given};
    for (cl_uint i = 0; i < sizeof sizes / sizeof *sizes; i++)
        CHECK(clSetKernelArg(kernels[it->kernel], i, sizes[i], values[i]));
    size_t local = it->block_size, global = it->blocks * local;
    CHECK(clEnqueueNDRangeKernel(queue, kernels[it->kernel], 1, NULL, &global, &local, 0, NULL,
                                 next_event()));
}

void device_copy(uint64_t to, uint64_t from, uint64_t bytes)
{
    CHECK(clEnqueueCopyBuffer(queue, arena, arena, from, to, bytes, 0, NULL, next_event()));
}

void device_read(void *into, uint64_t from, uint64_t bytes)
{
    CHECK(clEnqueueReadBuffer(queue, arena, CL_TRUE, from, bytes, into, 0, NULL, NULL));
}

/* A driver pins the memory that it allocates on the host itself. */
unsigned *device_host_buffer(uint64_t bytes)
{
    CHECK(clFinish(queue));
    if (pinned_bytes >= bytes)
        return on_host;
    if (pinned) {
        CHECK(clEnqueueUnmapMemObject(queue, pinned, on_host, 0, NULL, NULL));
        CHECK(clReleaseMemObject(pinned));
    }
    cl_int status;
    pinned = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, pinned_bytes = bytes, NULL, &status);
    require(status, "clCreateBuffer");
    on_host = clEnqueueMapBuffer(queue, pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                 NULL, NULL, &status);
    require(status, "clEnqueueMapBuffer");
    return on_host;
}

void device_transfer(enum route route, uint64_t bytes)
{
    if (route == TO_DEVICE)
        CHECK(clEnqueueWriteBuffer(queue, arena, CL_FALSE, 0, bytes, on_host, 0, NULL, next_event()));
    else if (route == TO_HOST)
        CHECK(clEnqueueReadBuffer(queue, arena, CL_FALSE, 0, bytes, on_host, 0, NULL, next_event()));
    else
        fail("OpenCL has no copies between peers");
}

void device_plan_product(const char *precision, uint64_t n, uint64_t apart)
{
    fail("OpenCL has no BLAS");
}

void device_multiply(void) {}

void device_clear_sums(void)
{
    static const unsigned zeros[SUMS];
    CHECK(clEnqueueWriteBuffer(queue, sums, CL_TRUE, 0, sizeof zeros, zeros, 0, NULL, NULL));
}

void device_read_sums(unsigned into[SUMS])
{
    CHECK(clEnqueueReadBuffer(queue, sums, CL_TRUE, 0, SUMS * sizeof *into, into, 0, NULL, NULL));
}

void device_start_timer(void)
{
    forget(&first_event);
    forget(&last_event);
}

int64_t device_elapsed_ns(void)
{
    cl_ulong start, end;
    cl_event last = last_event ? last_event : first_event;
    CHECK(clWaitForEvents(1, &last));
    CHECK(clGetEventProfilingInfo(first_event, CL_PROFILING_COMMAND_START, 8, &start, NULL));
    CHECK(clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, 8, &end, NULL));
    return end - start;
}
