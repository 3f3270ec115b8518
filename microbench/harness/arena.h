/*
 * One mapping serves every point, because a first touch costs a hundred times a second one.
 * Each worker owns an equal slab of it and touches that first, so its pages are local.
 */
#pragma once

#include "protocol.h"

#include <stddef.h>

/*
 * What a word of the arena holds until a kernel overwrites it. It is linear in the address,
 * so checksums have closed forms, and it is an ordinary double, so arithmetic takes no assist.
 */
static inline uint64_t pattern_at(const void *address)
{
    return UINT64_C(0x4000000000000000) + (uintptr_t)address;
}

/* The wrapping sum of `count` pattern words, `step` bytes apart. */
static inline uint64_t pattern_sum(const void *first, uint64_t step, uint64_t count)
{
    uint64_t steps = count % 2 ? count * ((count - 1) / 2) : count / 2 * (count - 1);
    return count * pattern_at(first) + steps * step;
}

void arena_create(const struct request *request);

/* Prints the JSON members that say which pages and nodes the kernel really gave. */
void arena_print_placement(void);

size_t arena_slab_bytes(void);

/* The worker's slab: `bytes` of pattern, of which the caller may overwrite the first `written`. */
char *arena_claim(int worker, size_t bytes, size_t written);

/* The worker's slab, for a caller that fills all `bytes` itself. */
char *arena_claim_raw(int worker, size_t bytes);
