/*
 * The blocked product, after Goto and van de Geijn, "Anatomy of High-Performance Matrix
 * Multiplication" (2008). A packed block of columns stays in L2, and one of rows in the LLC.
 *
 * A generated file includes this once it has defined, for its spec and tile:
 *   TILE_ROWS, TILE_COLUMNS and groups();
 *   OUTPUT_IS_DENSE and RIGHT_IS_DENSE, along the columns, and DEPTH_IS_DENSE, in both operands;
 *   LEFT, the operand with the rows, and RIGHT, that with the columns;
 *   left_batch() to output_column(), which turn a group's index into an operand's offset.
 */
#pragma once

#include "pack.h"
#include "thin.h"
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
static void multiply_rows(struct matrices at, struct groups block, struct range columns,
                          struct scratch *scratch)
{
    const size_t *extent = at.extent;
    size_t depth = groups(extent).depth;

    for (size_t d = 0; d < depth; d += block.depth) {
        size_t deep = least(block.depth, depth - d);
        locate(&scratch->left_depth, left_depth, extent, d, deep);
        locate(&scratch->right_depth, right_depth, extent, d, deep);
        pack(scratch->rows, at.left, scratch->left_row, scratch->left_depth, TILE_ROWS);
        for (size_t c = columns.from; c < columns.to; c += block.columns) {
            size_t wide = least(block.columns, columns.to - c);
            locate(&scratch->right_column, right_column, extent, c, wide);
            locate(&scratch->output_column, output_column, extent, c, wide);
            pack(scratch->columns, at.right, scratch->right_column, scratch->right_depth,
                 TILE_COLUMNS);
            multiply_packed(scratch, at.out, d > 0);
        }
    }
}

static void multiply_blocks(struct matrices at, struct groups block, struct part part, void *memory)
{
    struct scratch scratch = lay_out(memory, block);
    for (size_t r = part.rows.from; r < part.rows.to; r += block.rows) {
        size_t high = least(block.rows, part.rows.to - r);
        locate(&scratch.left_row, left_row, at.extent, r, high);
        locate(&scratch.output_row, output_row, at.extent, r, high);
        multiply_rows(at, block, part.columns, &scratch);
    }
}

static void multiply(const struct einsum *einsum, struct part part, void *memory)
{
    const size_t *extent = einsum->padded.extent;
    struct groups all = groups(extent);
    for (size_t batch = part.batches.from; batch < part.batches.to; batch++) {
        struct matrices at = {
            extent,
            einsum->padded.data[LEFT] + left_batch(extent, batch),
            einsum->padded.data[RIGHT] + right_batch(extent, batch),
            einsum->padded.data[OUTPUT] + output_batch(extent, batch),
        };
        if (all.rows <= THIN_ROWS && DEPTH_IS_DENSE)
            thin_along_depth(at, part, all.depth);
        else if (all.rows <= THIN_ROWS && RIGHT_IS_DENSE && OUTPUT_IS_DENSE)
            thin_along_columns(at, part, all.depth);
        else
            multiply_blocks(at, einsum->block, part, memory);
    }
}
