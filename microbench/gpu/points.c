#include "points.h"

enum { ELEMENT = 16, SECTOR = 32, HOPS_A_LAUNCH = 16384, FMA_PASSES_A_LAUNCH = 16 };

/* A launch costs microseconds, so a small array is gone over many times in one. */
static uint64_t passes_a_launch(const struct device *device, uint64_t bytes_a_pass)
{
    uint64_t worth_launching = (uint64_t)device->units << 21;
    return bytes_a_pass < worth_launching ? worth_launching / bytes_a_pass : 1;
}

static struct launch over_all(const struct device *device, enum device_kernel kernel,
                              uint64_t count)
{
    return (struct launch){kernel, 16 * device->units, device->largest_block, count, 1, 0, 1, 0};
}

static void fill(const struct device *device, uint64_t first, uint64_t count,
                 enum contents contents, uint64_t step)
{
    struct launch launch = over_all(device, KERNEL_fill, count);
    launch.first = first;
    launch.option = contents;
    launch.step = step;
    device_launch(&launch);
}

static void prepare_gather(struct point *point, const struct device *device, uint64_t elements,
                           uint64_t step, unsigned work)
{
    point->launch.kernel = KERNEL_perfprint_gather;
    point->launch.count = point->accesses = elements / step;
    point->launch.step = step;
    point->launch.option = work;
    point->bytes = ELEMENT * point->accesses;
    point->read_footprint = ELEMENT * elements;
    uint64_t cost = point->launch.count * (step > 1 ? SECTOR : ELEMENT) * (1 + work / 64);
    point->iterations_a_launch = passes_a_launch(device, cost);
    fill(device, 0, elements, COUNTING, 1);
}

static void prepare_arrays(struct point *point, const struct device *device, uint64_t elements,
                           int inputs)
{
    static const enum device_kernel kernels[] = {KERNEL_perfprint_write, KERNEL_perfprint_copy,
                                                 KERNEL_perfprint_triad};
    static const enum contents results[] = {INVERTED, COUNTING, TRIAD_RESULT};
    uint64_t count = elements / (inputs + 1) / LINE_ELEMENTS * LINE_ELEMENTS;
    point->launch.kernel = kernels[inputs];
    point->launch.count = point->launch.step = count;
    point->result = results[inputs];
    point->accesses = (inputs + 1) * count;
    point->bytes = ELEMENT * point->accesses;
    point->flops = inputs == 2 ? 8 * count : 0;
    point->read_footprint = ELEMENT * count * inputs;
    point->write_footprint = ELEMENT * count;
    point->iterations_a_launch = point->by_api ? 1 : passes_a_launch(device, point->bytes);
    fill(device, 0, count, SMALL_FLOATS, 1); /* not what any of them leaves */
    for (int input = 1; input <= inputs; input++)
        fill(device, input * count, count, inputs == 2 ? SMALL_FLOATS : COUNTING, 1);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* Leaps of the golden ratio visit every node, and never two neighbours in a row. */
static void prepare_chase(struct point *point, const struct device *device, uint64_t elements,
                          uint64_t step)
{
    point->nodes = elements / step;
    for (point->leap = point->nodes * 0.618; common_divisor(point->nodes, point->leap) != 1;)
        point->leap++;
    point->launch = (struct launch){KERNEL_perfprint_chase, 1, 1, point->nodes, step, 0, 1, 0};
    point->accesses = HOPS;
    point->bytes = HOPS * sizeof(unsigned);
    point->read_footprint = ELEMENT * elements;
    point->iterations_a_launch = HOPS_A_LAUNCH / HOPS;
    /* One thread would take seconds to warm the cache. Filling the ring leaves it as warm. */
    fill(device, 0, point->nodes * step, RING, step | point->leap << 16);
}

struct point point_prepare(const struct request *request, const struct device *device)
{
    struct point point = {.by_api = request_is(request, "kernel", "memcpy")};
    uint64_t elements = request_int(request, "size") / ELEMENT;
    if (request_is(request, "kernel", "chase")) {
        prepare_chase(&point, device, elements, request_int(request, "stride") / ELEMENT);
    } else if (point.by_api) {
        prepare_arrays(&point, device, elements, 1);
    } else {
        int64_t block = request_int(request, "block");
        point.launch.block_size = block < device->largest_block ? block : device->largest_block;
        point.launch.blocks = request_int(request, "blocks") * device->units;
        if (request_is(request, "kernel", "stride"))
            prepare_gather(&point, device, elements, request_int(request, "stride") / ELEMENT,
                           request_int(request, "work"));
        else if (request_is(request, "kernel", "read"))
            prepare_gather(&point, device, elements, 1, 0);
        else if (request_is(request, "kernel", "fma")) {
            point.launch.kernel = KERNEL_perfprint_fma;
            point.flops =
                2.0 * FMA_CHAINS * FMA_ROUNDS * point.launch.blocks * point.launch.block_size;
            point.iterations_a_launch = device->is_cpu ? 1 : FMA_PASSES_A_LAUNCH;
        } else
            prepare_arrays(&point, device, elements,
                           request_is(request, "kernel", "copy") +
                               2 * request_is(request, "kernel", "triad"));
    }
    device_clear_sums();
    return point;
}

void point_run(struct point *point, uint64_t iterations)
{
    for (uint64_t end = point->done + iterations; point->done < end;) {
        struct launch launch = point->launch;
        launch.first = point->done;
        launch.passes = end - point->done < point->iterations_a_launch ? end - point->done
                                                                       : point->iterations_a_launch;
        if (point->by_api)
            device_copy(0, point->write_footprint, point->write_footprint);
        else
            device_launch(&launch);
        point->done += launch.passes;
    }
}

static unsigned total_of_sums(void)
{
    unsigned sums[SUMS], total = 0;
    device_read_sums(sums);
    for (int i = 0; i < SUMS; i++)
        total += sums[i];
    return total;
}

/* Element e holds the words 4e to 4e + 3, which add up to 16e + 6. */
static unsigned gathered(const struct point *point)
{
    uint64_t count = point->launch.count, step = point->launch.step, total = 0;
    for (uint64_t pass = 0; pass < point->done; pass++) {
        uint64_t lane = step > LINE_ELEMENTS ? pass % (step / LINE_ELEMENTS) * LINE_ELEMENTS : 0;
        total += 8 * step * count * (count - 1) + (16 * lane + 6) * count;
    }
    return total;
}

bool point_is_right(const struct point *point, const struct device *device)
{
    switch (point->launch.kernel) {
    case KERNEL_perfprint_gather:
        return total_of_sums() == gathered(point);
    case KERNEL_perfprint_chase:
        return total_of_sums() == point->done * HOPS % point->nodes * point->leap % point->nodes;
    case KERNEL_perfprint_fma:
        return total_of_sums() == (unsigned)((uint64_t)point->flops / 2 * point->done);
    default: {
        struct launch launch = over_all(device, KERNEL_check, point->launch.count);
        launch.option = point->result;
        device_launch(&launch);
        return total_of_sums() == 0;
    }
    }
}
