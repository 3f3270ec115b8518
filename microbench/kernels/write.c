/* a[i] = value */
#include "stream.h"

INLINE vector constant(vector first, vector second, vector value)
{
    return value;
}

STREAM_VARIANTS(constant, 0, true);

static struct work prepare(void *state, const struct task *task)
{
    return stream_prepare(state, task, &variants);
}

static bool verify(const void *state, uint64_t passes)
{
    const struct stream *stream = state;
    return stream_output_sum(stream) == stream->value * stream_words(stream);
}

PERFPRINT_KERNEL(struct stream, .prepare = prepare, .run = stream_run, .verify = verify);
