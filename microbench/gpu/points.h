/* What each sweep kernel launches, and how its result is checked. */
#pragma once

#include "device.h"
#include "protocol.h"

enum { ELEMENT = 16 };

struct point {
    const struct device *device;
    struct launch launch;
    void (*by_api)(const struct point *); /* one iteration, in place of a launch */
    bool (*is_right)(const struct point *);
    uint64_t iterations_a_launch, done;
    double bytes, accesses, flops; /* each iteration */
    uint64_t read_footprint, write_footprint;
    uint64_t nodes, leap;
    enum contents result;
    enum route route;
    const struct number_format *format;
};

struct point point_prepare(const struct request *request, const struct device *device);
void point_run(struct point *point, uint64_t iterations);

/* In streams.c and ceilings.c. Each fills its data, and sets the point's work and its check. */
typedef void preparation(struct point *point, const struct request *request);
preparation prepare_read, prepare_stride, prepare_write, prepare_copy, prepare_triad,
    prepare_memcpy, prepare_chase;
preparation prepare_fma, prepare_near, prepare_launch, prepare_transfer, prepare_gemm;

/* What those share. */
void take_shape(struct point *point, const struct request *request, enum device_kernel kernel);
struct divisor divisor_of(uint64_t n);
struct divisor tiles_of(const struct launch *launch);
void launch_once(const struct device *device, enum device_kernel kernel, struct arguments given);
void fill(const struct device *device, uint64_t first, uint64_t count, enum contents contents);
bool holds_its_result(const struct point *point);
unsigned total_of_sums(void);
