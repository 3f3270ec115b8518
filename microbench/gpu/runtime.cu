/* CUDA and HIP, whose runtimes differ in a prefix. */
#if defined(__HIP__) || defined(__HIPCC__)
#include <hip/hip_runtime.h>
#define API(name) hip##name
typedef hipDeviceProp_t properties;
#else
#include <cuda_runtime.h>
#define API(name) cuda##name
typedef cudaDeviceProp properties;
#endif

#include "device.h"

#include "kernels.h"

#include <stdio.h>

#define CHECK(call) require(API(call), #call)

static uint4 *arena;
static unsigned *sums;
static API(Event_t) started, stopped;

static void require(API(Error_t) status, const char *call)
{
    if (status != API(Success))
        fail("the device failed in %s: %s. Run perfprint doctor", call,
             API(GetErrorString)(status));
}

struct device device_open(int index)
{
    int count;
    CHECK(GetDeviceCount(&count));
    if (index >= count)
        fail("there is no GPU %d: %d are visible" REMEDY "Check the VISIBLE_DEVICES variables",
             index, count);
    properties found;
    size_t free_bytes, total_bytes;
    CHECK(SetDevice(index));
    CHECK(GetDeviceProperties(&found, index));
    CHECK(MemGetInfo(&free_bytes, &total_bytes));

    struct device device = {};
    snprintf(device.name, sizeof device.name, "%s", found.name);
    device.l2_bytes = found.l2CacheSize;
    device.free_bytes = free_bytes;
    device.units = found.multiProcessorCount;
    device.largest_block = 512; /* any of these kernels' registers allow it */
    return device;
}

void device_allocate(uint64_t arena_bytes)
{
    if (API(Malloc)((void **)&arena, arena_bytes) != API(Success))
        fail("too little device memory for %llu MiB. Use a smaller size", (u64)arena_bytes >> 20);
    CHECK(Malloc((void **)&sums, SUMS * sizeof *sums));
    CHECK(EventCreate(&started));
    CHECK(EventCreate(&stopped));
}

void device_launch(const struct launch *it)
{
    switch (it->kernel) {
#define AS_CASE(name)                                                                              \
    case KERNEL_##name:                                                                            \
        name<<<it->blocks, it->block_size>>>(arena, sums, it->count, it->step, it->first,          \
                                             it->passes, it->option, 1);                           \
        break;
        DEVICE_KERNELS(AS_CASE)
    default:
        fail("there is no device kernel %d", it->kernel);
    }
    require(API(GetLastError)(), "a kernel launch");
}

void device_copy(uint64_t to, uint64_t from, uint64_t bytes)
{
    char *base = (char *)arena;
    CHECK(MemcpyAsync(base + to, base + from, bytes, API(MemcpyDeviceToDevice), 0));
}

void device_clear_sums(void)
{
    CHECK(Memset(sums, 0, SUMS * sizeof *sums));
}

void device_read_sums(unsigned into[SUMS])
{
    CHECK(Memcpy(into, sums, SUMS * sizeof *sums, API(MemcpyDeviceToHost)));
}

void device_start_timer(void)
{
    CHECK(EventRecord(started, 0));
}

int64_t device_elapsed_ns(void)
{
    float milliseconds;
    CHECK(EventRecord(stopped, 0));
    CHECK(EventSynchronize(stopped));
    CHECK(EventElapsedTime(&milliseconds, started, stopped));
    return 1e6 * milliseconds;
}
