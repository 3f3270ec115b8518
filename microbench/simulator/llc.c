/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * Processes update these sets with no lock. Two that meet in one set may lose an entry, which is
 * too rare to show in a miss rate.
 */
#include "llc.h"

#include "counts.h"

/* Each octave of the curve is one 24-way cache, whose first 16 ways are the smaller size. */
enum { OCTAVES = LLC_SIZES / 2, NARROW_WAYS = 16, WIDE_WAYS = 24 };
enum { DIRTY_IN_NARROW = 1, DIRTY_IN_WIDE = 2, DIRTY_BITS = 3 };

/* An octave keeps one line in 4, 16 or 64, in a cache as much smaller. */
static const unsigned sampling_bits[OCTAVES] = {2, 2, 2, 2, 4, 4, 4, 4, 4, 6, 6, 6, 6};

struct cache {
    uint32_t *entries;
    struct shape shape;
};

static struct cache exact, octaves[OCTAVES];

static struct shape octave_shape(int octave)
{
    unsigned sets = (SMALLEST_LLC / LINE / NARROW_WAYS) << octave >> sampling_bits[octave];
    return (struct shape){__builtin_ctz(sets), WIDE_WAYS};
}

static size_t entries_in(struct shape shape)
{
    return (size_t)shape.ways << shape.set_bits;
}

size_t llc_bytes(struct shape shape)
{
    size_t entries = entries_in(shape);
    for (int octave = 0; octave < OCTAVES; octave++)
        entries += entries_in(octave_shape(octave));
    return entries * sizeof(uint32_t);
}

void llc_attach(void *memory, struct shape shape)
{
    exact = (struct cache){memory, shape};
    uint32_t *next = exact.entries + entries_in(shape);
    for (int octave = 0; octave < OCTAVES; octave++) {
        octaves[octave] = (struct cache){next, octave_shape(octave)};
        next += entries_in(octaves[octave].shape);
    }
}

struct visit {
    uint32_t *set;
    unsigned depth;
    uint32_t evicted;
};

/*
 * As in a real LLC, high address bits are hashed into the set, so a large stride does not fall in
 * a few sets. Each span of as many lines as there are sets takes every set once, so an array fills
 * them evenly, and in an order of its own, so two streams do not sweep the sets side by side.
 */
static inline uint32_t *set_of(const struct cache *cache, uint64_t line)
{
    const uint64_t span = hash(line >> cache->shape.set_bits);
    const uint64_t set = (line * (span >> 24 | 1) + span) & ((1u << cache->shape.set_bits) - 1);
    return cache->entries + set * cache->shape.ways;
}

static inline struct visit visit(const struct cache *cache, uint64_t line, bool evicts, bool writes)
{
    const unsigned ways = cache->shape.ways;
    const uint32_t tag = (hash(line >> cache->shape.set_bits) >> 32 | 1u << 31) & ~DIRTY_BITS;
    uint32_t *set = set_of(cache, line);
    if (unlikely(evicts)) {
        lru_remove(set, ways, tag, ~DIRTY_BITS);
        return (struct visit){set, 0, 0};
    }
    const uint32_t dirty = writes ? DIRTY_BITS : 0;
    uint32_t moved = tag | dirty;
    for (unsigned depth = 0; depth < ways; depth++) {
        uint32_t resident = set[depth];
        set[depth] = moved;
        if ((resident & ~DIRTY_BITS) == tag) {
            set[0] = resident | dirty;
            return (struct visit){set, depth, 0};
        }
        moved = resident;
    }
    return (struct visit){set, ways, moved};
}

static void count_at(int size, enum llc_request request, bool writes_back)
{
    const uint64_t weight = 1 << sampling_bits[size / 2];
    counts.miss_curve[size] += weight * (request == DEMAND_FETCH || request == PREFETCH);
    counts.demand_curve[size] += weight * (request == DEMAND_FETCH);
    counts.traffic_curve[size] += weight * ((request != WRITE_HIT) + writes_back);
}

/* Taking exactly one of every four neighbours has far less error than drawing lines at random. */
static void follow_curve(uint64_t line, enum llc_request request, bool writes)
{
    unsigned bits_dropped = 0;
    for (int octave = 0; octave < OCTAVES; octave++) {
        if (bits_dropped < sampling_bits[octave]) {
            bits_dropped += 2;
            if ((line + (hash(line >> 2) >> (64 - bits_dropped))) % 4)
                return;
            line >>= 2;
        }
        struct visit lookup = visit(&octaves[octave], line, request == EVICT, writes);
        if (lookup.depth >= NARROW_WAYS) {
            count_at(2 * octave, request, lookup.set[NARROW_WAYS] & DIRTY_IN_NARROW);
            lookup.set[NARROW_WAYS] &= ~DIRTY_IN_NARROW;
        }
        if (lookup.depth == WIDE_WAYS)
            count_at(2 * octave + 1, request, lookup.evicted & DIRTY_IN_WIDE);
    }
}

void llc_expect(uint64_t line)
{
    __builtin_prefetch(set_of(&exact, line));
}

bool llc_access(uint64_t line, enum llc_request request, bool writes)
{
    follow_curve(line, request, writes);
    struct visit lookup = visit(&exact, line, request == EVICT, writes);
    bool is_fetched = lookup.depth == exact.shape.ways && request != WRITE_HIT;
    counts.fetched_lines += is_fetched;
    is_fetched &= request != SECOND_LINE;
    counts.llc_misses += is_fetched;
    counts.llc_demand_misses += is_fetched && request == DEMAND_FETCH;
    counts.write_backs += (lookup.evicted & DIRTY_BITS) != 0;
    return is_fetched;
}
