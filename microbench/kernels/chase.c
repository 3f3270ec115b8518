/*
 * Load-to-use latency: each load's address is the last load's result. The nodes form one ring in
 * a hashed order over the whole buffer, which no stride, stream or spatial prefetcher can follow.
 */
#include "kernel.h"

enum { HOPS = 16 };

struct chase {
    char *base;
    uint64_t nodes, spacing, seed;
    int bits;
    void **at;
};

/* A permutation of 0..2^bits-1: multiplying by an odd number and xor-shifting are invertible. */
INLINE uint64_t scramble(const struct chase *chase, uint64_t x)
{
    uint64_t mask = (UINT64_C(1) << chase->bits) - 1;
    int half = (chase->bits + 1) / 2;
    UNROLL
    for (int round = 0; round < 3; round++) {
        x = (x + (chase->seed >> 16 * round)) * UINT64_C(0x9e3779b97f4a7c15) & mask;
        x ^= x >> half;
    }
    return x;
}

/* The ring's n-th node. Scrambling until the index is in range keeps it a permutation. */
INLINE void **node(const struct chase *chase, uint64_t n)
{
    do
        n = scramble(chase, n);
    while (n >= chase->nodes);
    return (void **)(chase->base + n * chase->spacing);
}

/* Linking in ring order leaves the caches as a lap of the chase would, ten times sooner. */
static void link_ring(const struct chase chase)
{
    enum { BATCH = 64 };
    void **last = node(&chase, chase.nodes - 1), **batch[BATCH];
    for (uint64_t first = 0; first < chase.nodes; first += BATCH) {
        int count = chase.nodes - first < BATCH ? chase.nodes - first : BATCH;
        for (int i = 0; i < count; i++)
            __builtin_prefetch(batch[i] = node(&chase, first + i), 1);
        for (int i = 0; i < count; i++)
            last = *last = batch[i];
    }
}

static struct work prepare(void *state, const struct task *task)
{
    struct chase *chase = state;
    chase->spacing = request_int(task->knobs, "stride");
    size_t bytes = task_share(task, "size", chase->spacing);
    chase->base = arena_claim_raw(task->worker, bytes);
    chase->nodes = bytes / chase->spacing;
    chase->bits = 64 - __builtin_clzll((chase->nodes - 1) | 1);
    chase->seed = task->seed;
    link_ring(*chase);
    chase->at = node(chase, 0);

    return (struct work){
        .bytes = HOPS * sizeof(void *),
        .accesses = HOPS,
        .loads = HOPS,
        .lines_read = HOPS,
        .read_footprint = chase->nodes * LINE,
        .pass = (double)chase->nodes / HOPS,
    };
}

static void run(void *state, uint64_t iterations)
{
    struct chase *chase = state;
    void **at = chase->at;
    for (; iterations; iterations--) {
#pragma GCC unroll 16
        for (int hop = 0; hop < HOPS; hop++)
            at = *at;
    }
    chase->at = at;
}

static bool verify(const void *state, uint64_t iterations)
{
    const struct chase *chase = state;
    return chase->at == node(chase, iterations * HOPS % chase->nodes);
}

PERFPRINT_KERNEL(struct chase, .prepare = prepare, .run = run, .verify = verify);
