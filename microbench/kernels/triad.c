/* a[i] = b[i] + scalar * c[i], in doubles. */
#include "stream.h"

/* A power of two, so that the result is the same with and without a fused multiply-add. */
static const double SCALAR = 4.0;

typedef union {
    uint64_t bits;
    double real;
} word;

INLINE vector triad(vector first, vector second, vector value)
{
    return (vector)((real_vector)first + (real_vector)value * (real_vector)second);
}

STREAM_VARIANTS(triad, 2, true);

static struct work prepare(void *state, const struct task *task)
{
    struct stream *stream = state;
    struct work work = stream_prepare(stream, task, &variants);
    stream->value = (word){.real = SCALAR}.bits;
    work.flops = 2.0 * stream_words(stream);
    return work;
}

static bool verify(const void *state, uint64_t passes)
{
    const struct stream *stream = state;
    const uint64_t *b = (const uint64_t *)stream->arrays.in[0];
    const uint64_t *c = (const uint64_t *)stream->arrays.in[1];
    uint64_t expected = 0;
    for (size_t i = 0; i < stream_words(stream); i++) {
        word first = {pattern_at(b + i)}, second = {pattern_at(c + i)};
        expected += (word){.real = first.real + SCALAR * second.real}.bits;
    }
    return stream_output_sum(stream) == expected;
}

PERFPRINT_KERNEL(struct stream, .prepare = prepare, .run = stream_run, .verify = verify);
