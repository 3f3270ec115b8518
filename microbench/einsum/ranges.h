/* Arithmetic on counts and ranges, for the product, the padding and the kernel that runs them. */
#pragma once

#include "simd.h"

#include <stddef.h>

struct range {
    size_t from, to;
};

INLINE size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

INLINE size_t whole_lines(size_t bytes)
{
    return (bytes + LINE - 1) / LINE * LINE;
}

/* One of `ways` parts of 0..count, cut only at multiples of `unit`. */
INLINE struct range share_of(size_t count, size_t unit, size_t way, size_t ways)
{
    size_t units = (count + unit - 1) / unit;
    return (struct range){least(units * way / ways * unit, count),
                          least(units * (way + 1) / ways * unit, count)};
}
