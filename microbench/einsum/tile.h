/* The hot loop: a tile of the output, held in registers while two packed panels stream past. */
#pragma once

#include "einsum.h"

#ifdef __clang__ /* given a count, it unrolls before inlining has made the bound a constant */
#define UNROLL_FULLY _Pragma("clang loop unroll(full)")
#else
#define UNROLL_FULLY _Pragma("GCC unroll 32")
#endif
#define EACH(index, count) UNROLL_FULLY for (int index = 0; index < (count); index++)

enum { TILE_VECTORS = TILE_COLUMNS / FLOAT_LANES };
_Static_assert(TILE_COLUMNS % FLOAT_LANES == 0, "a tile is whole vectors wide");

typedef float floats __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));

struct tile {
    const float *rows, *columns; /* the panels */
    size_t depth;
    float *out;
    const size_t *out_row, *out_column;
    bool adds; /* to what an earlier block of the depth left */
};

#if defined(SIMULATED) && defined(__FMA__)
/*
 * Valgrind emulates an FMA lane by lane, so a cheap instruction stands in. It too must use all
 * three values, or Valgrind drops their loads.
 */
#define MULTIPLY_ADD(kind, sum, a, b)                                                              \
    __asm__("vblendvps %0, %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#elif defined(__FMA__)
/* Left to choose among the instruction's three forms, gcc spills the sums. */
#define MULTIPLY_ADD(kind, sum, a, b)                                                              \
    __asm__("vfmadd231" kind " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#else
#define MULTIPLY_ADD(kind, sum, a, b) sum += (a) * (b)
#endif

INLINE void put(const struct tile *tile, int row, int column, float sum)
{
    float *to = tile->out + tile->out_row[row] + tile->out_column[column];
    *to = tile->adds ? *to + sum : sum;
}

/* `rows` and `vectors` are constants wherever this is inlined, so the sums stay in registers. */
INLINE void by_vectors(const struct tile *tile, int row, int rows, int column, int vectors)
{
    const float *a = tile->rows + row, *b = tile->columns + column;
    float *out = tile->out + tile->out_column[column];
    floats sum[TILE_ROWS][TILE_VECTORS];
    EACH (r, rows) {
        EACH (v, vectors) {
            sum[r][v] = (floats){0};
            if (OUTPUT_IS_DENSE && (v * VECTOR_BYTES % LINE == 0 || v == vectors - 1))
                __builtin_prefetch(out + tile->out_row[row + r] + (v + 1) * FLOAT_LANES - 1, 1);
        }
    }

#pragma GCC unroll 4
    for (size_t d = tile->depth; d; d--, a += TILE_ROWS, b += TILE_COLUMNS) {
        floats across[TILE_VECTORS];
        EACH (v, vectors)
            across[v] = ((const floats *)b)[v];
        EACH (r, rows) {
            floats down = a[r] - (floats){0};
            EACH (v, vectors)
                MULTIPLY_ADD("ps", sum[r][v], down, across[v]);
        }
    }

    if (OUTPUT_IS_DENSE) {
        EACH (r, rows) {
            floats *to = (floats *)(out + tile->out_row[row + r]);
            EACH (v, vectors) {
                if (tile->adds)
                    sum[r][v] += to[v];
                to[v] = sum[r][v];
            }
        }
        return;
    }
    float spilled[TILE_ROWS][TILE_COLUMNS];
    EACH (r, rows)
        EACH (v, vectors)
            ((floats *)spilled[r])[v] = sum[r][v];
    for (int c = 0; c < vectors * FLOAT_LANES; c++)
        for (int r = 0; r < rows; r++)
            put(tile, row + r, column + c, spilled[r][c]);
}

INLINE void by_scalars(const struct tile *tile, int row, int rows, int column)
{
    const float *a = tile->rows + row, *b = tile->columns + column;
    float sum[TILE_ROWS] = {0};
    for (size_t d = tile->depth; d; d--, a += TILE_ROWS, b += TILE_COLUMNS)
        EACH (r, rows)
            MULTIPLY_ADD("ss", sum[r], a[r], *b);
    EACH (r, rows)
        put(tile, row + r, column, sum[r]);
}

static __attribute__((noinline)) void whole_tile(const struct tile *tile)
{
    by_vectors(tile, 0, TILE_ROWS, 0, TILE_VECTORS);
}

INLINE void strip(const struct tile *tile, int row, int rows, int columns)
{
    if (columns == TILE_COLUMNS) {
        by_vectors(tile, row, rows, 0, TILE_VECTORS);
        return;
    }
    int column = 0;
    for (; column + FLOAT_LANES <= columns; column += FLOAT_LANES)
        by_vectors(tile, row, rows, column, 1);
    for (; column < columns; column++)
        by_scalars(tile, row, rows, column);
}

/* The remainder loops, which padding avoids: rows by powers of two, columns as a compiler would. */
static __attribute__((noinline)) void partial_tile(const struct tile *tile, int rows, int columns)
{
    if (rows == TILE_ROWS) {
        strip(tile, 0, TILE_ROWS, columns);
        return;
    }
#define STRIP_OF(count)                                                                            \
    if (count < TILE_ROWS && rows & count)                                                         \
    strip(tile, rows &(count - 1), count < TILE_ROWS ? count : 1, columns)
    STRIP_OF(16);
    STRIP_OF(8);
    STRIP_OF(4);
    STRIP_OF(2);
    STRIP_OF(1);
}
