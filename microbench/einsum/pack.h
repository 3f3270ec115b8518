/*
 * Packs a block of an operand into panels of one tile's width, in the order that the tile reads.
 * Element (i, d) is at from[across[i] + down[d]], so one routine serves every layout, as in
 * Matthews, "High-Performance Tensor Contraction without Transposition" (2018).
 */
#pragma once

#include "einsum.h"

#include <string.h>

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
typedef int quad_order __attribute__((vector_size(16)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad_order){__VA_ARGS__})
#endif

enum { LINE_FLOATS = LINE / sizeof(float), ROWS_AHEAD = 4 };

/* `count` of an operand's indices along one group, as offsets into it. */
struct run {
    size_t *offset;
    size_t count;
};

INLINE bool is_dense(struct run run)
{
    for (size_t i = 1; i < run.count; i++)
        if (run.offset[i] != run.offset[0] + i)
            return false;
    return true;
}

/* The operand runs across the panels, so each of its rows is dealt out in pieces. */
INLINE void pack_copying(float *to, const float *from, struct run across, struct run down,
                         size_t width)
{
    size_t whole = across.count / width * width;
    from += across.offset[0];
    for (size_t d = 0; d < down.count; d++) {
        const float *row = from + down.offset[d];
        /* Rows are short and far apart, which the hardware's prefetcher does not follow. */
        const float *ahead = from + down.offset[least(d + ROWS_AHEAD, down.count - 1)];
        for (size_t i = 0; i < across.count; i += LINE_FLOATS)
            __builtin_prefetch(ahead + i);
        for (size_t i = 0; i < whole; i += width)
            memcpy(to + i * down.count + d * width, row + i, width * sizeof(float));
        for (size_t i = whole; i < across.count; i++)
            to[whole * down.count + d * width + i - whole] = row[i];
    }
}

/* Four rows of the operand become four columns of a panel. `next` are the four that follow. */
INLINE void transpose_four(float *to, const float *from, const size_t *row, const size_t *next,
                           size_t depth, size_t width)
{
    size_t d = 0;
    for (; d + 4 <= depth; d += 4) {
        quad in[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            in[i] = *(const quad *)(from + row[i] + d);
        __builtin_prefetch(from + next[d / 4 % 4] + d);
        quad low01 = SHUFFLE(in[0], in[1], 0, 4, 1, 5), high01 = SHUFFLE(in[0], in[1], 2, 6, 3, 7);
        quad low23 = SHUFFLE(in[2], in[3], 0, 4, 1, 5), high23 = SHUFFLE(in[2], in[3], 2, 6, 3, 7);
        *(quad *)(to + (d + 0) * width) = SHUFFLE(low01, low23, 0, 1, 4, 5);
        *(quad *)(to + (d + 1) * width) = SHUFFLE(low01, low23, 2, 3, 6, 7);
        *(quad *)(to + (d + 2) * width) = SHUFFLE(high01, high23, 0, 1, 4, 5);
        *(quad *)(to + (d + 3) * width) = SHUFFLE(high01, high23, 2, 3, 6, 7);
    }
    for (; d < depth; d++)
        for (int i = 0; i < 4; i++)
            to[d * width + i] = from[row[i] + d];
}

/* A last panel that is short keeps the full width, and its spare places are never read. */
INLINE void pack(float *to, const float *from, struct run across, struct run down, size_t width)
{
    if (across.count > 1 && is_dense(across)) {
        pack_copying(to, from, across, down, width);
        return;
    }
    bool runs_down = is_dense(down);
    for (size_t first = 0; first < across.count; first += width, to += width * down.count) {
        const size_t *row = across.offset + first;
        size_t count = least(width, across.count - first), done = 0;
        /* The last four may overlap those before, which is quicker than going one by one. */
        while (runs_down && count >= 4 && done < count) {
            size_t i = least(done, count - 4);
            const size_t *next = across.offset + least(first + i + 4, across.count - 4);
            transpose_four(to + i, from + down.offset[0], row + i, next, down.count, width);
            done = i + 4;
        }
        for (; done < count; done++)
            for (size_t d = 0; d < down.count; d++)
                to[d * width + done] = from[row[done] + down.offset[d]];
    }
}
