#include "points.h"

struct divisor divisor_of(uint64_t n)
{
    return (struct divisor){n, UINT64_MAX / n};
}

struct divisor tiles_of(const struct launch *launch)
{
    uint64_t tile = IN_FLIGHT * launch->block_size;
    return divisor_of((launch->given.count + tile - 1) / tile);
}

void take_shape(struct point *point, const struct request *request, enum device_kernel kernel)
{
    int64_t block = request_int(request, "block"), largest = point->device->largest_block;
    point->launch.kernel = kernel;
    point->launch.block_size = block < largest ? block : largest;
    point->launch.blocks = request_int(request, "blocks") * point->device->units;
}

void launch_once(const struct device *device, enum device_kernel kernel, struct arguments given)
{
    struct launch launch = {kernel, 16 * device->units, device->largest_block, given};
    launch.given.tiles = tiles_of(&launch);
    launch.given.passes = 1;
    device_launch(&launch);
}

void fill(const struct device *device, uint64_t first, uint64_t count, enum contents contents)
{
    struct arguments given = {.first = first, .count = count, .option = contents};
    launch_once(device, KERNEL_fill, given);
}

unsigned total_of_sums(void)
{
    unsigned sums[SUMS], total = 0;
    device_read_sums(sums);
    for (int i = 0; i < SUMS; i++)
        total += sums[i];
    return total;
}

bool holds_its_result(const struct point *point)
{
    struct arguments given = {.count = point->launch.given.count, .option = point->result};
    launch_once(point->device, KERNEL_check, given);
    return total_of_sums() == 0;
}

struct point point_prepare(const struct request *request, const struct device *device)
{
    static const struct {
        const char *name;
        preparation *prepare;
    } kernels[] = {
        {"read", prepare_read},     {"stride", prepare_stride},     {"write", prepare_write},
        {"copy", prepare_copy},     {"triad", prepare_triad},       {"memcpy", prepare_memcpy},
        {"chase", prepare_chase},   {"fma", prepare_fma},           {"near", prepare_near},
        {"launch", prepare_launch}, {"transfer", prepare_transfer}, {"gemm", prepare_gemm},
    };
    for (unsigned i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (request_is(request, "kernel", kernels[i].name)) {
            struct point point = {.device = device, .iterations_a_launch = 1};
            kernels[i].prepare(&point, request);
            device_clear_sums();
            return point;
        }
    fail("there is no kernel %s", request_text(request, "kernel"));
}

void point_run(struct point *point, uint64_t iterations)
{
    for (uint64_t left = iterations, passes; left; left -= passes, point->done += passes) {
        passes = left < point->iterations_a_launch ? left : point->iterations_a_launch;
        struct launch launch = point->launch;
        launch.given.first = point->done;
        launch.given.passes = passes;
        launch.given.one = 1;
        if (point->by_api)
            point->by_api(point);
        else
            device_launch(&launch);
    }
}
