/* sum += a[i]. Every byte loaded enters the checksum. */
#include "stream.h"

INLINE vector load(vector first, vector second, vector value)
{
    return first;
}

STREAM_VARIANTS(load, 1, false);

static struct work prepare(void *state, const struct task *task)
{
    return stream_prepare(state, task, &variants);
}

static bool verify(const void *state, uint64_t passes)
{
    const struct stream *stream = state;
    return stream->sum == passes * pattern_sum(stream->arrays.in[0], 8, stream_words(stream));
}

PERFPRINT_KERNEL(struct stream, .prepare = prepare, .run = stream_run, .verify = verify);
