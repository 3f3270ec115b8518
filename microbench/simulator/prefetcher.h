/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * Tells which L1 misses a stream or stride prefetcher would have seen coming. It fetches nothing:
 * a prefetch is taken to be on time, and wrong guesses to cost no traffic.
 */
#pragma once

#include "batch.h"

enum { RECENT_LINES = 1024, STREAM_PATIENCE = 64, MISSES_TO_TRAIN = 2, LONGEST_STRIDE = 2048 };

struct prefetcher {
    uint32_t misses;
    struct recent_line {
        uint64_t line;
        uint32_t missed_at, run; /* so many misses in a row led up to it */
    } recent[RECENT_LINES];
    struct stride {
        uint64_t address;
        int64_t step;
    } strides[SITES];
};

static inline struct recent_line *recent_slot(struct prefetcher *prefetcher, uint64_t line)
{
    return &prefetcher->recent[scatter(line) >> 54];
}

static inline uint32_t run_through(struct prefetcher *prefetcher, uint64_t line)
{
    const struct recent_line *seen = recent_slot(prefetcher, line);
    bool is_recent =
        (seen->line == line) & (prefetcher->misses - seen->missed_at < STREAM_PATIENCE);
    return is_recent * (seen->run + 1);
}

/* A stream goes up or down through neighbouring lines, whichever instructions touch them. */
static inline bool continues_stream(struct prefetcher *prefetcher, uint64_t line)
{
    uint32_t up = run_through(prefetcher, line - 1), down = run_through(prefetcher, line + 1);
    uint32_t run = up > down ? up : down;
    *recent_slot(prefetcher, line) = (struct recent_line){line, ++prefetcher->misses, run};
    return run >= MISSES_TO_TRAIN;
}

/* A stride is one instruction's equal steps. */
static inline bool continues_stride(struct prefetcher *prefetcher, unsigned site, uint64_t address)
{
    struct stride *last = &prefetcher->strides[site];
    int64_t step = address - last->address;
    bool repeats = (step == last->step) & (step != 0);
    *last = (struct stride){address, step};
    return repeats & (step <= LONGEST_STRIDE) & (step >= -LONGEST_STRIDE);
}
