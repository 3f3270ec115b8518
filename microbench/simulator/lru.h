/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* Two forms of a set-associative cache with least-recently-used replacement. */
#pragma once

#include "batch.h"

struct shape {
    unsigned set_bits, ways;
};

/*
 * Most recent first, so an entry's depth tells which smaller caches of as many sets would hold it.
 * Puts `entry` first in place of `tag`, and returns that tag's depth, or `ways` if it was absent.
 */
static inline unsigned lru_replace(uint32_t *set, unsigned ways, uint32_t tag, uint32_t entry)
{
    unsigned depth = 0;
    for (; depth < ways; depth++) {
        uint32_t resident = set[depth];
        set[depth] = entry;
        if (resident == tag)
            break;
        entry = resident;
    }
    return depth;
}

/* Bits outside `mask` are flags. An empty way holds 0, so no tag may be 0. */
static inline void lru_remove(uint32_t *set, unsigned ways, uint32_t tag, uint32_t mask)
{
    unsigned depth = 0;
    while (depth < ways && (set[depth] & mask) != tag)
        depth++;
    for (; depth < ways; depth++)
        set[depth] = depth + 1 < ways ? set[depth + 1] : 0;
}

/*
 * A first level, where nearly every access hits. A hint says where a line was last seen, and time
 * stamps keep the order, so a hit needs no search and no branch that the host could mispredict.
 */
enum { HINTS = 4096, MOST_SLOTS = 4096, DIRTY = 1 };

struct slot {
    uint64_t tag, last_used; /* the tag is the line's number, then the DIRTY bit */
};

struct first_level {
    struct slot slots[MOST_SLOTS];
    uint16_t hints[HINTS]; /* in bytes from the first slot */
    struct shape shape;
};

static inline struct slot *hinted_slot(struct first_level *cache, uint64_t line)
{
    return (struct slot *)((char *)cache->slots + cache->hints[line % HINTS]);
}

/* For a cache with no dirty lines. False may also mean that the hint is stale. */
static inline bool surely_hits(struct first_level *cache, uint64_t line, uint64_t now)
{
    struct slot *slot = hinted_slot(cache, line);
    if (unlikely(slot->tag != line << 1))
        return false;
    slot->last_used = now;
    return true;
}

/* The slot that holds the line, or else the one that it should take. */
static inline struct slot *slot_for(struct first_level *cache, uint64_t line, uint64_t now)
{
    const unsigned ways = cache->shape.ways;
    struct slot *set = &cache->slots[(line & ((1u << cache->shape.set_bits) - 1)) * ways];
    uint64_t oldest = UINT64_MAX;
    for (unsigned way = 0; way < ways; way++) {
        uint64_t rank = set[way].tag >> 1 == line ? way : (set[way].last_used + 1) << 8 | way;
        oldest = rank < oldest ? rank : oldest;
    }
    struct slot *slot = &set[oldest & 0xff];
    slot->last_used = now;
    cache->hints[line % HINTS] = (slot - cache->slots) * sizeof *slot;
    return slot;
}
