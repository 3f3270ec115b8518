/* The kernels that walk the device's caches and memory. */
#include "points.h"

enum { SECTOR = 32, HOPS_A_LAUNCH = 16384, BYTES_A_UNIT_A_LAUNCH = 8 << 20 };

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static uint64_t elements_of(const struct request *request)
{
    return request_int(request, "size") / ELEMENT;
}

static bool is_cached(const struct point *point)
{
    return point->read_footprint + point->write_footprint <= point->device->cached_bytes;
}

/*
 * A launch costs microseconds, so it makes many passes where it may. Past the last cache it makes
 * only `fresh_passes`, which share no line: blocks run in waves, and would find each other's lines.
 */
static void plan_passes(struct point *point, uint64_t bytes_a_pass, uint64_t fresh_passes)
{
    struct launch *launch = &point->launch;
    uint64_t passes = (uint64_t)point->device->units * BYTES_A_UNIT_A_LAUNCH / bytes_a_pass;
    if (!is_cached(point) && passes > fresh_passes)
        passes = fresh_passes;
    point->iterations_a_launch = passes ? passes : 1;
    launch->given.tiles = tiles_of(launch);
    /* With a common divisor, a block would meet only a few tiles, and keep those in its L1. */
    while (passes > 1 && common_divisor(launch->blocks, launch->given.tiles.n) != 1)
        launch->blocks--;
}

/* Element e holds the words 4e to 4e + 3, which add up to 16e + 6. */
static bool gathered_all(const struct point *point)
{
    const struct arguments *given = &point->launch.given;
    uint64_t count = given->count, total = 0;
    for (uint64_t pass = 0; pass < point->done; pass++) {
        uint64_t lane = pass % given->lanes.n * LINE_ELEMENTS;
        total += 8 * given->step * count * (count - 1) + (16 * lane + 6) * count;
    }
    return total_of_sums() == (unsigned)total;
}

static void prepare_gather(struct point *point, const struct request *request, uint64_t step,
                           unsigned work)
{
    uint64_t elements = elements_of(request), count = elements / step;
    uint64_t lanes = step > LINE_ELEMENTS ? step / LINE_ELEMENTS : 1;
    take_shape(point, request, KERNEL_perfprint_gather);
    point->launch.given = (struct arguments){
        .count = count, .step = step, .lanes = divisor_of(lanes), .option = work};
    point->accesses = count;
    point->bytes = ELEMENT * count;
    point->read_footprint = ELEMENT * elements;
    point->is_right = gathered_all;
    plan_passes(point, count * (step > 1 ? SECTOR : ELEMENT) * (1 + work / 64), lanes);
    fill(point->device, 0, elements, COUNTING);
}

void prepare_read(struct point *point, const struct request *request)
{
    prepare_gather(point, request, 1, 0);
}

void prepare_stride(struct point *point, const struct request *request)
{
    uint64_t step = request_int(request, "stride") / ELEMENT;
    prepare_gather(point, request, step, request_int(request, "work"));
}

static void lay_out_arrays(struct point *point, const struct request *request, int inputs)
{
    static const enum contents results[] = {INVERTED, COUNTING, TRIAD_RESULT};
    uint64_t count = elements_of(request) / (inputs + 1) / LINE_ELEMENTS * LINE_ELEMENTS;
    point->launch.given = (struct arguments){.count = count, .step = count};
    point->result = results[inputs];
    point->accesses = (inputs + 1) * count;
    point->bytes = ELEMENT * point->accesses;
    point->flops = inputs == 2 ? 8 * count : 0;
    point->read_footprint = ELEMENT * count * inputs;
    point->write_footprint = ELEMENT * count;
    point->is_right = holds_its_result;
    fill(point->device, 0, count, SMALL_FLOATS); /* not what any of them leaves */
    for (int input = 1; input <= inputs; input++)
        fill(point->device, input * count, count, inputs == 2 ? SMALL_FLOATS : COUNTING);
}

static void prepare_arrays(struct point *point, const struct request *request,
                           enum device_kernel kernel, int inputs)
{
    take_shape(point, request, kernel);
    lay_out_arrays(point, request, inputs);
    plan_passes(point, point->bytes, 1);
}

void prepare_write(struct point *point, const struct request *request)
{
    prepare_arrays(point, request, KERNEL_perfprint_write, 0);
}

void prepare_copy(struct point *point, const struct request *request)
{
    prepare_arrays(point, request, KERNEL_perfprint_copy, 1);
}

void prepare_triad(struct point *point, const struct request *request)
{
    prepare_arrays(point, request, KERNEL_perfprint_triad, 2);
}

static void copy_by_api(const struct point *point)
{
    device_copy(0, point->write_footprint, point->write_footprint);
}

void prepare_memcpy(struct point *point, const struct request *request)
{
    lay_out_arrays(point, request, 1);
    point->by_api = copy_by_api;
}

static bool ended_at_its_node(const struct point *point)
{
    return total_of_sums() == point->done * HOPS % point->nodes * point->leap % point->nodes;
}

/*
 * A slice covers only a small part of the ring, so it finds the caches as it is left them. They
 * are put as many rounds would leave them: full of a ring that fits, and empty of one that does not.
 */
static void settle_caches(const struct point *point)
{
    const struct device *device = point->device;
    if (!is_cached(point)) {
        struct arguments spare = {.first = device->spare_at / ELEMENT,
                                  .count = 2 * device->cached_bytes / ELEMENT};
        launch_once(device, KERNEL_evict, spare);
        return;
    }
    struct launch round = point->launch;
    round.kernel = KERNEL_go_round;
    device_clear_sums();
    for (uint64_t left = point->nodes; left; left -= round.given.count) {
        round.given.count = left < HOPS_A_LAUNCH ? left : HOPS_A_LAUNCH;
        device_launch(&round);
    }
}

/* Of a number that has no common divisor with `modulus`, by Euclid's algorithm. */
static uint64_t inverse_of(uint64_t number, uint64_t modulus)
{
    int64_t inverse = 0, next = 1;
    for (uint64_t a = modulus, b = number; b;) {
        int64_t following = inverse - (int64_t)(a / b) * next;
        uint64_t remainder = a % b;
        inverse = next, next = following, a = b, b = remainder;
    }
    return inverse < 0 ? inverse + modulus : (uint64_t)inverse;
}

/*
 * Equal leaps visit every node. Neighbours, which may share a line, are visited a golden share of
 * the round apart, so that a slice meets only one of them. And no leap is short.
 */
static uint64_t leap_for(uint64_t nodes)
{
    uint64_t leap = 1;
    for (uint64_t hops_apart = nodes * 0.6180339887498949; hops_apart < nodes; hops_apart++)
        if (common_divisor(nodes, hops_apart) == 1) {
            leap = inverse_of(hops_apart, nodes);
            if (leap > nodes / 8 && nodes - leap > nodes / 8)
                break;
        }
    return leap;
}

void prepare_chase(struct point *point, const struct request *request)
{
    uint64_t elements = elements_of(request), step = request_int(request, "stride") / ELEMENT;
    point->nodes = elements / step;
    point->leap = leap_for(point->nodes);
    point->launch = (struct launch){KERNEL_perfprint_chase, 1, 1, {.step = step}};
    point->accesses = HOPS;
    point->bytes = HOPS * sizeof(unsigned);
    point->read_footprint = ELEMENT * elements;
    point->iterations_a_launch = HOPS_A_LAUNCH / HOPS;
    point->is_right = ended_at_its_node;
    struct arguments ring = {
        .count = point->nodes * step, .step = step | point->leap << 16, .option = RING};
    launch_once(point->device, KERNEL_fill, ring);
    settle_caches(point);
}
