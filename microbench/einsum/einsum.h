/*
 * A two-operand einsum in FP32, seen as a batch of matrix products. Its axes fall into four
 * groups, each of which is flattened into one index: batches, rows, columns and depth.
 *
 * plan.c and padding.c define what is declared here. ../kernels/einsum.c only calls it.
 */
#pragma once

#include "protocol.h"
#include "ranges.h"
#include "simd.h"

#include <stddef.h>

enum { MAX_AXES = 12, FLOAT_LANES = VECTOR_BYTES / sizeof(float) };
enum operand { FIRST, SECOND, OUTPUT, OPERANDS };

struct groups {
    size_t batches, rows, columns, depth;
};

/* One worker's part of the output. */
struct part {
    struct range batches, rows, columns;
};

/* Dense and row-major. `extent` is by axis, whether or not an operand has that axis. */
struct arrays {
    size_t extent[MAX_AXES];
    float *data[OPERANDS];
};

struct einsum {
    const struct einsum_code *code;
    /* An operand that padding leaves alone has the same data in both. */
    struct arrays given, padded;
    struct groups block; /* what is packed at once */
    struct groups ways;  /* how the workers divide the output */
};

/* What perfprint generates for one spec and register tile. */
struct einsum_code {
    const char *name;
    int axes, rank[OPERANDS], axis[OPERANDS][MAX_AXES];
    size_t tile_rows, tile_columns;
    struct groups (*groups)(const size_t *extent);
    void (*multiply)(const struct einsum *einsum, struct part part, void *scratch);
    struct einsum_code *next;
};

/* Generated code calls this as the program starts. */
void einsum_register(struct einsum_code *code);

/* All but the data pointers. */
struct einsum einsum_from(const struct request *request);

size_t einsum_elements(const struct einsum *einsum, const struct arrays *arrays,
                       enum operand which);
bool einsum_is_padded(const struct einsum *einsum, enum operand which);
size_t einsum_scratch_bytes(const struct einsum *einsum);

/* The three phases. Every worker must end one before any begins the next. */
void einsum_pad(const struct einsum *einsum, int worker, int workers);
void einsum_multiply(const struct einsum *einsum, int worker, void *scratch);
void einsum_crop(const struct einsum *einsum, int worker, int workers);
