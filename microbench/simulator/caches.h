/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* One thread's own caches and TLBs. */
#pragma once

#include "lru.h"
#include "prefetcher.h"

#include "counts.h"

enum { STACK_WAYS = 128, COMBINING_BUFFERS = 16 };

struct geometry {
    unsigned l1i_bytes;
    struct shape l1d, l2, llc;
};

/* Deep sets, in which a hit's depth gives the outcome for every size of a curve at once. */
typedef uint32_t stack[STACK_SETS][STACK_WAYS];

struct caches {
    uint64_t accesses, fetches; /* the clocks of the first levels */
    unsigned l1i_ways;
    struct first_level l1d, small_l1i, dtlb, itlb;
    stack evicted_code;
    stack pages, huge_pages; /* the TLB as memory is mapped, and if all of it were in huge pages */
    struct prefetcher prefetcher;
    uint64_t combining[COMBINING_BUFFERS];
    struct shape l2_shape;
    uint32_t l2[];
};

size_t caches_bytes(const struct geometry *geometry);

/* `caches` starts as zeros. */
void caches_start(struct caches *caches, const struct geometry *geometry);

/* Marks the batch's `outcomes`. */
void caches_run(struct caches *caches);
