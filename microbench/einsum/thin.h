/*
 * A product of a few rows, such as a decoder's, uses each element of the right operand too little
 * to repay packing it. These loops stream it where it lies. product.h says what they rely on.
 */
#pragma once

#include "tile.h"

/* Eight streams keep a core's share of DRAM busy, and 512 floats of each stay in L1. */
enum { THIN_ROWS = 8, STREAMS = 8, STRETCH = 512 };

struct matrices {
    const size_t *extent;
    const float *left, *right;
    float *out;
};

/* out[row][columns] gains `count` rows of the right operand, from `d` on. */
INLINE void add_scaled(struct matrices at, size_t row, struct range columns, size_t d, int count)
{
    const float *from[STREAMS];
    floats scale[STREAMS];
    EACH (i, count) {
        from[i] = at.right + right_depth(at.extent, d + i);
        scale[i] = at.left[left_row(at.extent, row) + left_depth(at.extent, d + i)] - (floats){0};
    }
    float *to = at.out + output_row(at.extent, row);
    size_t c = columns.from;
    for (; c + FLOAT_LANES <= columns.to; c += FLOAT_LANES) {
        floats sum = d ? *(floats *)(to + c) : (floats){0};
        EACH (i, count)
            MULTIPLY_ADD("ps", sum, scale[i], *(const floats *)(from[i] + c));
        *(floats *)(to + c) = sum;
    }
    for (; c < columns.to; c++) {
        float sum = d ? to[c] : 0;
        EACH (i, count)
            MULTIPLY_ADD("ss", sum, scale[i][0], from[i][c]);
        to[c] = sum;
    }
}

/* For a right operand, and an output, that run along the columns. */
static void thin_along_columns(struct matrices at, struct part part, size_t depth)
{
    for (size_t d = 0, count; d < depth; d += count) {
        count = depth - d >= STREAMS ? STREAMS : 1;
        for (size_t c = part.columns.from; c < part.columns.to; c += STRETCH) {
            struct range columns = {c, least(c + STRETCH, part.columns.to)};
            for (size_t row = part.rows.from; row < part.rows.to; row++)
                if (count == STREAMS)
                    add_scaled(at, row, columns, d, STREAMS);
                else
                    add_scaled(at, row, columns, d, 1);
        }
    }
}

/* out[row][c], and the `count` - 1 columns after it, gain their dot products over `depth`. */
INLINE void add_dots(struct matrices at, size_t row, size_t c, int count, struct range depth)
{
    const float *left_at = at.left + left_row(at.extent, row), *from[STREAMS];
    floats sum[STREAMS];
    EACH (i, count) {
        from[i] = at.right + right_column(at.extent, c + i);
        sum[i] = (floats){0};
    }
    size_t d = depth.from;
    for (; d + FLOAT_LANES <= depth.to; d += FLOAT_LANES) {
        floats shared = *(const floats *)(left_at + d);
        EACH (i, count)
            MULTIPLY_ADD("ps", sum[i], shared, *(const floats *)(from[i] + d));
    }
    EACH (i, count) {
        float *to = at.out + output_row(at.extent, row) + output_column(at.extent, c + i);
        float total = depth.from ? *to : 0;
        EACH (lane, FLOAT_LANES)
            total += sum[i][lane];
        for (size_t rest = d; rest < depth.to; rest++)
            MULTIPLY_ADD("ss", total, left_at[rest], from[i][rest]);
        *to = total;
    }
}

/* For operands that both run along the depth. */
static void thin_along_depth(struct matrices at, struct part part, size_t depth)
{
    for (size_t c = part.columns.from, count; c < part.columns.to; c += count) {
        count = part.columns.to - c >= STREAMS ? STREAMS : 1;
        for (size_t d = 0; d < depth; d += STRETCH) {
            struct range stretch = {d, least(d + STRETCH, depth)};
            for (size_t row = part.rows.from; row < part.rows.to; row++)
                if (count == STREAMS)
                    add_dots(at, row, c, STREAMS, stretch);
                else
                    add_dots(at, row, c, 1, stretch);
        }
    }
}
