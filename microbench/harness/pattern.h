/* What buffers hold, and how addresses are scattered. */
#pragma once

#include "simd.h"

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

/* SplitMix64's finaliser (Steele, Lea and Flood, 2014): every input bit moves every output bit. */
INLINE uint64_t hash(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* Maps a hash onto 0..limit-1 without a division. */
INLINE uint64_t below(uint64_t hashed, uint64_t limit)
{
    return (uint64_t)((__uint128_t)hashed * limit >> 64);
}
