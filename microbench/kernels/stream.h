/*
 * The loop that read, write, copy and triad share. An iteration is one pass over the arrays.
 *
 * A core's DRAM bandwidth is set by how many misses it keeps in flight. The L2 prefetcher follows
 * each page on its own, so walking several parts of an array at once gives it more to do. In the
 * caches that only costs registers, which is why the variant is a knob.
 */
#pragma once

#include "kernel.h"

enum { STEP_LINES = 8, MAX_INPUTS = 2 };

struct arrays {
    cache_line *out;
    const cache_line *in[MAX_INPUTS];
};

struct stream;
typedef void stream_loop(struct stream *stream, uint64_t passes);

struct stream {
    struct arrays arrays;
    size_t lines, prefetch_bytes;
    uint64_t value, sum;
    stream_loop *loop;
};

/* Fixed at compile time in each variant of the loop. */
struct shape {
    int inputs;
    bool stores;
    int streams;
    bool prefetch, nontemporal;
};

/* Computes one vector of the result: stored if the kernel stores, else added to the checksum. */
typedef vector stream_operation(vector first, vector second, vector value);

INLINE cache_line compute_line(struct arrays at, size_t line, int inputs,
                               stream_operation *operation, vector value)
{
    cache_line result;
    UNROLL
    for (int i = 0; i < LINE_VECTORS; i++)
        result.part[i] = operation(inputs > 0 ? at.in[0][line].part[i] : value,
                                   inputs > 1 ? at.in[1][line].part[i] : value, value);
    return result;
}

INLINE void prefetch_line(struct arrays at, size_t line, struct shape shape, size_t ahead)
{
    /* Past the array's end a prefetch is harmless. */
    UNROLL
    for (int i = 0; i < shape.inputs; i++)
        __builtin_prefetch((const void *)((uintptr_t)&at.in[i][line] + ahead), 0, 3);
    if (shape.stores && !shape.nontemporal)
        __builtin_prefetch((const void *)((uintptr_t)&at.out[line] + ahead), 1, 3);
}

INLINE void store_line(cache_line *to, cache_line value, bool nontemporal)
{
    if (nontemporal) {
        stream_line(to, value);
        return;
    }
    /* Volatile, or the compiler calls memcpy, which chooses its own kind of store. */
    UNROLL
    for (int i = 0; i < LINE_VECTORS; i++)
        *(volatile vector *)&to->part[i] = value.part[i];
}

INLINE void stream_passes(struct stream *stream, uint64_t passes, struct shape shape,
                          stream_operation *operation)
{
    const struct arrays arrays = stream->arrays;
    const size_t part = stream->lines / shape.streams, ahead = stream->prefetch_bytes;
    const int burst = STEP_LINES / shape.streams;
    const vector value = (vector){0} + stream->value;
    vector sums[STEP_LINES] = {0};

    for (; passes; passes--) {
        for (size_t first = 0; first < part; first += burst) {
            UNROLL
            for (int slot = 0; slot < STEP_LINES; slot++) {
                size_t line = first + slot / burst * part + slot % burst;
                if (shape.prefetch)
                    prefetch_line(arrays, line, shape, ahead);
                cache_line result = compute_line(arrays, line, shape.inputs, operation, value);
                if (shape.stores) {
                    store_line(&arrays.out[line], result, shape.nontemporal);
                    continue;
                }
                UNROLL
                for (int i = 0; i < LINE_VECTORS; i++)
                    sums[(slot * LINE_VECTORS + i) % STEP_LINES] += result.part[i];
            }
        }
        forget_memory();
    }

    vector total = {0};
    UNROLL
    for (int slot = 0; slot < STEP_LINES; slot++)
        total += sums[slot];
    for (int lane = 0; lane < LANES; lane++)
        stream->sum += total[lane];
}

struct stream_variants {
    int inputs;
    bool stores;
    stream_loop *loops[4][2][2]; /* log2(streams), prefetch, non-temporal */
};

/* clang-format off */
#define STREAM_LOOP(operation, inputs, stores, streams, prefetch, nontemporal)                     \
    static void loop_##streams##_##prefetch##_##nontemporal(struct stream *stream, uint64_t n)     \
    {                                                                                              \
        stream_passes(stream, n, (struct shape){inputs, stores, streams, prefetch, nontemporal},   \
                      operation);                                                                  \
    }
#define STREAM_LOOPS(operation, inputs, stores, streams)                                           \
    STREAM_LOOP(operation, inputs, stores, streams, 0, 0)                                          \
    STREAM_LOOP(operation, inputs, stores, streams, 0, 1)                                          \
    STREAM_LOOP(operation, inputs, stores, streams, 1, 0)                                          \
    STREAM_LOOP(operation, inputs, stores, streams, 1, 1)
#define STREAM_ROW(streams)                                                                        \
    {{loop_##streams##_0_0, loop_##streams##_0_1}, {loop_##streams##_1_0, loop_##streams##_1_1}}

/* Defines every variant of the loop around one operation, and their table, `variants`. */
#define STREAM_VARIANTS(operation, inputs, stores)                                                 \
    STREAM_LOOPS(operation, inputs, stores, 1)                                                     \
    STREAM_LOOPS(operation, inputs, stores, 2)                                                     \
    STREAM_LOOPS(operation, inputs, stores, 4)                                                     \
    STREAM_LOOPS(operation, inputs, stores, 8)                                                     \
    static const struct stream_variants variants = {                                               \
        inputs, stores, {STREAM_ROW(1), STREAM_ROW(2), STREAM_ROW(4), STREAM_ROW(8)}}
/* clang-format on */

struct work stream_prepare(struct stream *stream, const struct task *task,
                           const struct stream_variants *variants);
void stream_run(void *state, uint64_t passes);

/* The wrapping sum of the words of the output array. */
uint64_t stream_output_sum(const struct stream *stream);

static inline uint64_t stream_words(const struct stream *stream)
{
    return stream->lines * (LINE / sizeof(uint64_t));
}
