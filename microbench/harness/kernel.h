/* What a kernel gives the harness. A new one is a file in kernels/ and a row in table.c. */
#pragma once

#include "arena.h"
#include "protocol.h"
#include "simd.h"

#include <time.h>

/* One worker's part of a point. */
struct task {
    const struct request *knobs;
    int worker, workers;
    uint64_t seed;
};

/* What one worker does. */
struct work {
    /* Each iteration. `bytes` are those the program asks for, as STREAM counts them. */
    double bytes, accesses, loads, stores, flops;
    /* Each iteration: arithmetic on padding, which `flops` leaves out. */
    double wasted_flops;
    /* Each iteration: cache lines loaded, stored to, and stored to non-temporally. */
    double lines_read, lines_written, lines_streamed;
    /* The buffers as rounded to the kernel's granule. */
    size_t read_footprint, write_footprint;
    /* Iterations that cover the buffers once. */
    double pass;
};

struct kernel {
    const char *name;
    size_t state_bytes;
    struct work (*prepare)(void *state, const struct task *task);
    /* Carries on from where the last call stopped. */
    void (*run)(void *state, uint64_t iterations);
    /* Whether the result is that of so many iterations since `prepare`. */
    bool (*verify)(const void *state, uint64_t iterations);
    /* Optional: as `run`, but only the memory accesses, which fills the caches sooner. */
    void (*touch)(void *state, uint64_t iterations);
    /* Its workers wait for each other inside `run`, so all must get the same calls. */
    bool in_lockstep;
};

/* What a worker can tell only as it runs. A kernel adds to it; each timing starts it afresh. */
extern _Thread_local struct aside {
    int64_t slept_ns;                 /* on purpose, so not a disturbance */
    int64_t copy_ns;                  /* padding and cropping */
    double lines_read, lines_written; /* as a background load */
} aside;

const struct kernel *kernel_named(const char *name);

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The worker's share of a size knob, rounded down to whole granules. */
static inline size_t task_share(const struct task *task, const char *knob, size_t granule)
{
    size_t bytes = request_int(task->knobs, knob) / task->workers / granule * granule;
    if (bytes == 0)
        fail("%s leaves a thread less than %zu bytes", knob, granule);
    return bytes;
}
