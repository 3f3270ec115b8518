/* a[i] = b[i] */
#include "stream.h"

INLINE vector same(vector first, vector second, vector value)
{
    return first;
}

STREAM_VARIANTS(same, 1, true);

static struct work prepare(void *state, const struct task *task)
{
    return stream_prepare(state, task, &variants);
}

static bool verify(const void *state, uint64_t passes)
{
    const struct stream *stream = state;
    return stream_output_sum(stream) == pattern_sum(stream->arrays.in[0], 8, stream_words(stream));
}

PERFPRINT_KERNEL(struct stream, .prepare = prepare, .run = stream_run, .verify = verify);
