/* CUDA and HIP, whose runtimes differ in a prefix. */
#if defined(__HIP__) || defined(__HIPCC__)
#include <hip/hip_runtime.h>
#define API(name) hip##name
#define ATTRIBUTE(of_cuda, of_hip) hipDeviceAttribute##of_hip
#define ALLOCATE_PINNED hipHostMalloc
#define FREE_PINNED hipHostFree
typedef hipDeviceProp_t properties;
#else
#include <cuda_runtime.h>
#define API(name) cuda##name
#define ATTRIBUTE(of_cuda, of_hip) cudaDevAttr##of_cuda
#define ALLOCATE_PINNED cudaMallocHost
#define FREE_PINNED cudaFreeHost
typedef cudaDeviceProp properties;
#endif

#include "device.h"

#include "dialect.h"
#include "kernels.h"

#include <stdio.h>
#include <string.h>

#define CHECK(call) require(API(call), #call)

static uint4 *arena;
static unsigned *sums;
static API(Event_t) started, stopped;
static int own_index, peer_index = -1;

struct buffer {
    void *start;
    uint64_t bytes;
};
static struct buffer on_host, on_peer;

static void require(API(Error_t) status, const char *call)
{
    if (status != API(Success))
        fail("the device failed in %s: %s. Run perfprint doctor", call,
             API(GetErrorString)(status));
}

/* 0 where the driver does not say. */
template <typename Attribute> static int attribute(Attribute which)
{
    int value;
    if (API(DeviceGetAttribute)(&value, which, own_index) == API(Success))
        return value;
    (void)API(GetLastError)(); /* or the next launch would be blamed */
    return 0;
}

struct device device_open(int index)
{
    int count;
    CHECK(GetDeviceCount(&count));
    if (index >= count)
        fail("there is no GPU %d: %d are visible" REMEDY "Check the VISIBLE_DEVICES variables",
             index, count);
    properties gpu;
    size_t free_bytes, total_bytes;
    CHECK(SetDevice(own_index = index));
    CHECK(GetDeviceProperties(&gpu, index));
    CHECK(MemGetInfo(&free_bytes, &total_bytes));

    struct device device = {};
    snprintf(device.name, sizeof device.name, "%s", gpu.name);
    device.l2_bytes = gpu.l2CacheSize;
    device.free_bytes = free_bytes;
    device.units = gpu.multiProcessorCount;
    device.largest_block = 512; /* any of these kernels' registers allow it */
    device.has_doubles = true;
#if defined(__HIP__) || defined(__HIPCC__)
    sscanf(gpu.gcnArchName, "%63[^:]", device.architecture);
#else
    snprintf(device.architecture, sizeof device.architecture, "sm_%d%d", gpu.major, gpu.minor);
#endif
    snprintf(device.pci_address, sizeof device.pci_address, "%04x:%02x:%02x.0", gpu.pciDomainID,
             gpu.pciBusID, gpu.pciDeviceID);
    if (!gpu.integrated) {
        device.memory_khz = attribute(ATTRIBUTE(MemoryClockRate, MemoryClockRate));
        device.bus_bits = attribute(ATTRIBUTE(GlobalMemoryBusWidth, MemoryBusWidth));
    }
    for (int further = 1; further < count && peer_index < 0; further++) {
        int other = (index + further) % count, is_reachable = 0;
        CHECK(DeviceCanAccessPeer(&is_reachable, index, other));
        peer_index = is_reachable ? other : -1;
    }
    device.has_peer = peer_index >= 0;
    return device;
}

void device_allocate(uint64_t arena_bytes)
{
    if (API(Malloc)((void **)&arena, arena_bytes) != API(Success))
        fail("too little device memory for %lu MiB" REMEDY "Use a smaller size", arena_bytes >> 20);
    CHECK(Malloc((void **)&sums, SUMS * sizeof *sums));
    CHECK(EventCreate(&started));
    CHECK(EventCreate(&stopped));
}

void device_launch(const struct launch *it)
{
    switch (it->kernel) {
#define AS_CASE(name)                                                                              \
    case KERNEL_##name:                                                                            \
        name<<<it->blocks, it->block_size>>>(arena, sums, it->given);                              \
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

void device_read(void *into, uint64_t from, uint64_t bytes)
{
    CHECK(Memcpy(into, (char *)arena + from, bytes, API(MemcpyDeviceToHost)));
}

unsigned *device_host_buffer(uint64_t bytes)
{
    CHECK(DeviceSynchronize());
    if (on_host.bytes < bytes) {
        if (on_host.start)
            require(FREE_PINNED(on_host.start), "freeing pinned memory");
        if (ALLOCATE_PINNED(&on_host.start, on_host.bytes = bytes) != API(Success))
            fail("cannot pin %lu MiB of the host's memory" REMEDY "Use a smaller size", bytes >> 20);
    }
    return (unsigned *)on_host.start;
}

static void *peer_buffer(uint64_t bytes)
{
    if (!on_peer.start)
        CHECK(DeviceEnablePeerAccess(peer_index, 0));
    if (on_peer.bytes < bytes) {
        CHECK(SetDevice(peer_index));
        CHECK(Free(on_peer.start));
        if (API(Malloc)(&on_peer.start, on_peer.bytes = bytes) != API(Success))
            fail("too little memory on GPU %d, the peer" REMEDY "Use a smaller size", peer_index);
        CHECK(SetDevice(own_index));
    }
    return on_peer.start;
}

void device_transfer(enum route route, uint64_t bytes)
{
    void *other = route == TO_PEER || route == FROM_PEER ? peer_buffer(bytes) : on_host.start;
    if (route == TO_DEVICE || route == FROM_PEER)
        CHECK(MemcpyAsync(arena, other, bytes, API(MemcpyDefault), 0));
    else
        CHECK(MemcpyAsync(other, arena, bytes, API(MemcpyDefault), 0));
}

#include "blas.h"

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
