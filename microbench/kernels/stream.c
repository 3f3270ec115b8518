#include "stream.h"

enum { PAGE = 4096, ARRAY_SKEW = 5 * LINE, STAGGER_FROM = 4 << 20 };

/*
 * The prefetcher starts cold on each new page. Trimming a large array by under 1% staggers the
 * streams within their pages, so that they do not all stall at once.
 */
static size_t staggered(size_t bytes, size_t streams)
{
    return bytes < STAGGER_FROM ? bytes : bytes - (bytes - PAGE) % (streams * PAGE);
}

struct work stream_prepare(struct stream *stream, const struct task *task,
                           const struct stream_variants *variants)
{
    int inputs = variants->inputs, outputs = variants->stores, count = inputs + outputs;
    int64_t streams = request_int(task->knobs, "streams");
    bool nontemporal = outputs && request_int(task->knobs, "nontemporal");
    if (streams != 1 && streams != 2 && streams != 4 && streams != 8)
        fail("streams must be 1, 2, 4 or 8");

    size_t bytes = staggered(task_share(task, "size", count * STEP_LINES * LINE) / count, streams);
    /*
     * A load waits for an earlier store whose address has the same low 12 bits. With each input
     * a little further into its page than the output, the loads stay ahead of such stores.
     */
    size_t spacing = (bytes + PAGE - 1) / PAGE * PAGE + ARRAY_SKEW;
    char *slab = arena_claim(task->worker, (count - 1) * spacing + bytes, outputs * bytes);

    stream->arrays.out = (cache_line *)slab;
    for (int i = 0; i < inputs; i++)
        stream->arrays.in[i] = (const cache_line *)(slab + (outputs + i) * spacing);
    stream->lines = bytes / LINE;
    stream->prefetch_bytes = request_int(task->knobs, "prefetch");
    stream->value = task->seed | 1; /* never zero: some cores skip storing zeros over zeros */
    stream->loop = variants->loops[__builtin_ctz(streams)][stream->prefetch_bytes > 0][nontemporal];

    double lines = stream->lines;
    return (struct work){
        .bytes = count * lines * LINE,
        .accesses = count * lines,
        .loads = inputs * lines * LINE_VECTORS,
        .stores = outputs * lines * LINE_VECTORS,
        .lines_read = inputs * lines,
        .lines_written = nontemporal ? 0 : outputs * lines,
        .lines_streamed = nontemporal ? lines : 0,
        .read_footprint = inputs * bytes,
        .write_footprint = outputs * bytes,
        .pass = 1,
    };
}

void stream_run(void *state, uint64_t passes)
{
    struct stream *stream = state;
    stream->loop(stream, passes);
}

uint64_t stream_output_sum(const struct stream *stream)
{
    const vector *words = (const vector *)stream->arrays.out;
    vector total = {0};
    for (size_t i = 0; i < stream->lines * LINE_VECTORS; i++)
        total += words[i];
    uint64_t sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += total[lane];
    return sum;
}
