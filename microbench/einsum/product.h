/*
 * The blocked product, after Goto and van de Geijn, "Anatomy of High-Performance Matrix
 * Multiplication" (2008). A packed block of columns stays in L2, and one of rows in the LLC.
 *
 * A generated file includes this once it has defined, for its spec and tile:
 *   TILE_ROWS, TILE_COLUMNS, OUTPUT_IS_DENSE (along the columns), and groups();
 *   LEFT, the operand with the rows, and RIGHT, that with the columns;
 *   left_batch() to output_column(), which turn a group's index into an operand's offset.
 */
#pragma once

#include "pack.h"
#include "tile.h"

typedef size_t locator(const size_t *extent, size_t index);

struct scratch {
    float *rows, *columns;
    struct run left_row, left_depth, right_column, right_depth, output_row, output_column;
};

static struct scratch lay_out(char *memory, struct groups block)
{
    struct scratch scratch;
    scratch.columns = (float *)memory;
    memory += whole_lines(block.columns * block.depth * sizeof(float));
    scratch.rows = (float *)memory;
    memory += whole_lines(block.rows * block.depth * sizeof(float));
    scratch.left_row.offset = (size_t *)memory;
    scratch.output_row.offset = scratch.left_row.offset + block.rows;
    scratch.right_column.offset = scratch.output_row.offset + block.rows;
    scratch.output_column.offset = scratch.right_column.offset + block.columns;
    scratch.left_depth.offset = scratch.output_column.offset + block.columns;
    scratch.right_depth.offset = scratch.left_depth.offset + block.depth;
    return scratch;
}

INLINE void locate(struct run *run, locator *offset_of, const size_t *extent, size_t from,
                   size_t count)
{
    run->count = count;
    for (size_t i = 0; i < count; i++)
        run->offset[i] = offset_of(extent, from + i);
}

/* One panel of rows stays in L1 while it meets every panel of columns. */
static void multiply_packed(const struct scratch *scratch, float *out, bool adds)
{
    size_t rows = scratch->output_row.count, columns = scratch->output_column.count;
    struct tile tile = {.depth = scratch->left_depth.count, .out = out, .adds = adds};
    for (size_t row = 0; row < rows; row += TILE_ROWS) {
        tile.rows = scratch->rows + row * tile.depth;
        tile.out_row = scratch->output_row.offset + row;
        for (size_t column = 0; column < columns; column += TILE_COLUMNS) {
            tile.columns = scratch->columns + column * tile.depth;
            tile.out_column = scratch->output_column.offset + column;
            if (rows - row >= TILE_ROWS && columns - column >= TILE_COLUMNS)
                whole_tile(&tile);
            else
                partial_tile(&tile, least(TILE_ROWS, rows - row),
                             least(TILE_COLUMNS, columns - column));
        }
    }
}

/* The rows that `scratch` has located, by every column of the part. */
static void multiply_rows(const struct einsum *einsum, size_t batch, struct range columns,
                          struct scratch *scratch)
{
    const size_t *extent = einsum->padded.extent;
    const float *left = einsum->padded.data[LEFT] + left_batch(extent, batch);
    const float *right = einsum->padded.data[RIGHT] + right_batch(extent, batch);
    float *out = einsum->padded.data[OUTPUT] + output_batch(extent, batch);
    size_t depth = groups(extent).depth;

    for (size_t d = 0; d < depth; d += einsum->block.depth) {
        size_t deep = least(einsum->block.depth, depth - d);
        locate(&scratch->left_depth, left_depth, extent, d, deep);
        locate(&scratch->right_depth, right_depth, extent, d, deep);
        pack(scratch->rows, left, scratch->left_row, scratch->left_depth, TILE_ROWS);
        for (size_t c = columns.from; c < columns.to; c += einsum->block.columns) {
            size_t wide = least(einsum->block.columns, columns.to - c);
            locate(&scratch->right_column, right_column, extent, c, wide);
            locate(&scratch->output_column, output_column, extent, c, wide);
            pack(scratch->columns, right, scratch->right_column, scratch->right_depth,
                 TILE_COLUMNS);
            multiply_packed(scratch, out, d > 0);
        }
    }
}

static void multiply(const struct einsum *einsum, struct part part, void *memory)
{
    const size_t *extent = einsum->padded.extent;
    struct scratch scratch = lay_out(memory, einsum->block);
    for (size_t batch = part.batches.from; batch < part.batches.to; batch++)
        for (size_t r = part.rows.from; r < part.rows.to; r += einsum->block.rows) {
            size_t high = least(einsum->block.rows, part.rows.to - r);
            locate(&scratch.left_row, left_row, extent, r, high);
            locate(&scratch.output_row, output_row, extent, r, high);
            multiply_rows(einsum, batch, part.columns, &scratch);
        }
}
