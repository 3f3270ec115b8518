/*
 * A workload blended from simple behaviours, each of which moves one or two counters and little
 * else. It needs nothing of the harness, so a fitted blend can be exported as it is.
 */
#pragma once

#include "pattern.h"

#include <stdbool.h>
#include <stddef.h>

/* Each behaviour's loop ends in a misprediction, so a round is long enough to hide those. */
enum { ROUND_ACCESSES = 8192, MAX_CHAINS = 32 };

/* clang-format off */
/* The mix kernel's knobs. Sizes are for one thread. */
#define MIXTURE_KNOBS(X)                                                                           \
    X(size) X(dram_share) X(llc_share) X(l2_share) X(page_share) X(l2_size) X(llc_size)            \
    X(page_span) X(write_share) X(nontemporal_share) X(dependent_share) X(chains) X(work)          \
    X(depth) X(branches) X(code) X(far_code) X(code_size) X(duty) X(pace_ns)

struct mixture_knobs {
#define FIELD(name) double name;
    MIXTURE_KNOBS(FIELD)
#undef FIELD
};

enum behaviour {
    L1_READS, L2_READS, LLC_READS, PAGE_READS, DRAM_READS, DRAM_WRITES, DRAM_STREAMED,
    DEPENDENT_READS, PARALLEL_WORK, SERIAL_WORK, BRANCHES, NEAR_CODE, FAR_CODE, BEHAVIOURS
};
/* clang-format on */

/* Four lanes that advance together, each through its own quarter of a buffer. */
struct ring {
    char *base;
    size_t lane_bytes, stride, offset;
};

struct mixture {
    struct mixture_knobs knobs;
    double steps_a_round[BEHAVIOURS];
    uint64_t steps_done[BEHAVIOURS];
    uint64_t rounds, memory_rounds;
    struct ring l1, l2, llc, pages, dram;
    uint64_t chains[MAX_CHAINS], first_chains[MAX_CHAINS];
    uint64_t sum, expected_sum, tally, noise;
    const char *last_written;
    int64_t slept_ns;
};

size_t mixture_bytes(const struct mixture_knobs *knobs);

/* `memory` is line-aligned, and holds the pattern. */
void mixture_start(struct mixture *mix, const struct mixture_knobs *knobs, char *memory,
                   uint64_t seed);
void mixture_run(struct mixture *mix, uint64_t rounds);

/* Leaves the caches as so many rounds would, in a fraction of their instructions. */
void mixture_warm(struct mixture *mix, uint64_t rounds);

bool mixture_is_right(const struct mixture *mix);

/* Of one behaviour, in each round. */
double mixture_accesses(const struct mixture *mix, enum behaviour behaviour);
