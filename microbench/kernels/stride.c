/*
 * An iteration is one call: some 8-byte reads a stride apart, an optional burst of writes to a
 * second buffer, then some integer work. A call either carries on from the last one, which makes
 * a plain walk, or starts at a newly hashed offset, as DCPerf FeedSim's memory lever does.
 */
#include "walk.h"

#define WORK_MULTIPLIER UINT64_C(6364136223846793005)

struct cursor {
    struct walk reader, writer;
    uint64_t key;
};

struct stride {
    struct cursor now, initial;
    uint64_t reads, writes, work, sum, product, calls_without_work;
    bool hashed, nontemporal;
};

INLINE uint64_t load(const char *address)
{
    return *(const volatile uint64_t *)address; /* volatile keeps the loads scalar */
}

INLINE uint64_t read_words(struct walk *walk, uint64_t count)
{
    const size_t stride = walk->stride;
    uint64_t even = 0, odd = 0; /* two sums, so that the adds keep up with two loads a cycle */
    while (count) {
        struct leg leg = walk_next(walk, count);
        const char *at = leg.start;
        for (uint64_t fours = leg.words / 4; fours; fours--, at += 4 * stride) {
            even += load(at) + load(at + stride);
            odd += load(at + 2 * stride) + load(at + 3 * stride);
        }
        for (uint64_t rest = leg.words % 4; rest; rest--, at += stride)
            even += load(at);
        count -= leg.words;
    }
    return even + odd;
}

INLINE void write_words(struct walk *walk, uint64_t count, bool nontemporal)
{
    while (count) {
        struct leg leg = walk_next(walk, count);
        char *at = leg.start;
        for (uint64_t i = 0; i < leg.words; i++, at += walk->stride)
            if (nontemporal)
                stream_word((uint64_t *)at, ~(uintptr_t)at);
            else
                *(volatile uint64_t *)at = ~(uintptr_t)at;
        count -= leg.words;
    }
}

/* A dependent chain of multiplications: three cycles a step on most cores. */
INLINE uint64_t integer_work(uint64_t product, uint64_t steps)
{
    for (; steps; steps--) {
        product *= WORK_MULTIPLIER;
        __asm__ volatile("" : "+r"(product));
    }
    return product;
}

INLINE void jump(struct cursor *cursor, bool writes)
{
    walk_jump(&cursor->reader, hash(++cursor->key));
    if (writes)
        walk_jump(&cursor->writer, hash(~cursor->key));
}

static bool is_plain_walk(const struct stride *stride)
{
    return !stride->hashed && !stride->writes && !stride->work;
}

static void run(void *state, uint64_t calls)
{
    struct stride stride = *(struct stride *)state; /* a copy can live in registers */
    if (is_plain_walk(&stride))
        stride.sum += read_words(&stride.now.reader, calls * stride.reads);
    else
        for (; calls; calls--) {
            if (stride.hashed)
                jump(&stride.now, stride.writes);
            stride.sum += read_words(&stride.now.reader, stride.reads);
            if (stride.nontemporal)
                write_words(&stride.now.writer, stride.writes, true);
            else
                write_words(&stride.now.writer, stride.writes, false);
            stride.product = integer_work(stride.product, stride.work);
        }
    *(struct stride *)state = stride;
}

static void touch(void *state, uint64_t calls)
{
    struct stride *stride = state;
    uint64_t work = stride->work;
    stride->work = 0;
    run(stride, calls);
    stride->work = work;
    stride->calls_without_work += calls;
}

static uint64_t expected_sum(struct walk *walk, uint64_t count)
{
    uint64_t sum = 0;
    for (struct leg leg; count; count -= leg.words) {
        leg = walk_next(walk, count);
        sum += pattern_sum(leg.start, walk->stride, leg.words);
    }
    return sum;
}

static bool was_written(struct walk *walk, uint64_t count)
{
    bool written = true;
    for (struct leg leg; count; count -= leg.words) {
        leg = walk_next(walk, count);
        for (uint64_t i = 0; i < leg.words; i++) {
            const char *at = leg.start + i * walk->stride;
            written &= load(at) == ~(uintptr_t)at;
        }
    }
    return written;
}

static uint64_t power(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;
    for (; exponent; exponent /= 2, base *= base)
        result *= exponent % 2 ? base : 1;
    return result;
}

static bool verify(const void *state, uint64_t calls)
{
    const struct stride *stride = state;
    struct cursor cursor = stride->initial;
    if (is_plain_walk(stride))
        return stride->sum == expected_sum(&cursor.reader, calls * stride->reads);

    uint64_t sum = 0;
    bool written = true;
    for (uint64_t call = 0; call < calls; call++) {
        if (stride->hashed)
            jump(&cursor, stride->writes);
        sum += expected_sum(&cursor.reader, stride->reads);
        written &= was_written(&cursor.writer, stride->writes);
    }
    return written && stride->sum == sum &&
           stride->product ==
               power(WORK_MULTIPLIER, (calls - stride->calls_without_work) * stride->work);
}

static double lines_a_call(uint64_t words, size_t stride, bool hashed)
{
    if (stride >= LINE || words == 0)
        return words;
    return hashed ? (words - 1) * stride / LINE + 1 : (double)words * stride / LINE;
}

static struct walk walk_over(char *buffer, size_t bytes, size_t stride)
{
    if (stride == 0 || stride % sizeof(uint64_t) || stride > bytes)
        fail("a stride must be a multiple of 8 that fits in each thread's buffer");
    return (struct walk){.first_part = buffer, .parts = 1, .part_bytes = bytes, .stride = stride};
}

static struct work prepare(void *state, const struct task *task)
{
    struct stride *stride = state;
    struct cursor *cursor = &stride->initial;
    stride->reads = request_int(task->knobs, "reads");
    stride->writes = request_int(task->knobs, "writes");
    stride->work = request_int(task->knobs, "work");
    stride->hashed = request_is(task->knobs, "order", "hashed");
    stride->nontemporal = request_int(task->knobs, "nontemporal");
    stride->product = 1;

    size_t read_bytes = task_share(task, "size", LINE);
    size_t write_bytes = stride->writes ? task_share(task, "write_size", LINE) : 0;
    char *slab = arena_claim(task->worker, write_bytes + read_bytes, write_bytes);
    cursor->reader = walk_over(slab + write_bytes, read_bytes, request_int(task->knobs, "stride"));
    if (stride->writes)
        cursor->writer = walk_over(slab, write_bytes, request_int(task->knobs, "write_stride"));
    if (request_int(task->knobs, "shared")) {
        cursor->reader.parts = task->workers;
        cursor->reader.part_spacing = arena_slab_bytes();
        cursor->reader.first_part -= task->worker * arena_slab_bytes();
    }
    /* A slice may cover only part of a large buffer, so each starts somewhere new. */
    cursor->key = task->seed;
    jump(cursor, stride->writes);
    stride->now = *cursor;

    double read = lines_a_call(stride->reads, cursor->reader.stride, stride->hashed);
    double written = lines_a_call(stride->writes, cursor->writer.stride, stride->hashed);
    double read_pass = (double)read_bytes * cursor->reader.parts / LINE / read;
    double write_pass = stride->writes ? (double)write_bytes / LINE / written : 0;
    return (struct work){
        .bytes = (stride->reads + stride->writes) * sizeof(uint64_t),
        .accesses = stride->reads + stride->writes,
        .loads = stride->reads,
        .stores = stride->writes,
        .lines_read = read,
        .lines_written = stride->nontemporal ? 0 : written,
        .lines_streamed = stride->nontemporal ? written : 0,
        .read_footprint = read_bytes,
        .write_footprint = write_bytes,
        .pass = read_pass > write_pass ? read_pass : write_pass,
    };
}

PERFPRINT_KERNEL(struct stride, .prepare = prepare, .run = run, .verify = verify, .touch = touch);
