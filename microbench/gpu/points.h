/* What each sweep kernel launches, and how its result is checked. */
#pragma once

#include "device.h"
#include "protocol.h"

struct point {
    struct launch launch; /* for one iteration */
    bool by_api;          /* the API's own copy, in place of a kernel */
    uint64_t iterations_a_launch, done;
    double bytes, accesses, flops; /* each iteration */
    uint64_t read_footprint, write_footprint;
    uint64_t nodes, leap;
    enum contents result;
};

struct point point_prepare(const struct request *request, const struct device *device);
void point_run(struct point *point, uint64_t iterations);
bool point_is_right(const struct point *point, const struct device *device);
