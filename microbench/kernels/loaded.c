/*
 * Latency under load. The first worker chases, and its work is the kernel's. The others stream
 * for as long as that takes, and report what they moved as background.
 */
#include "kernel.h"
#include "mixture.h"

#include <stdatomic.h>

static atomic_uint chases_finished;

struct loaded {
    union {
        struct mixture stream;
        char chase[sizeof(struct mixture)];
    };
    const struct kernel *chaser; /* in the first worker alone */
    unsigned runs;
};

static struct work prepare(void *state, const struct task *task)
{
    struct loaded *loaded = state;
    if (task->worker == 0) {
        loaded->chaser = kernel_named("chase");
        atomic_store(&chases_finished, 0);
        return loaded->chaser->prepare(loaded->chase, task);
    }
    struct mixture_knobs knobs = {
        .size = task_share(task, "stream_size", 32 << 10),
        .dram_share = 1,
        .write_share = request_real(task->knobs, "write_share"),
        .work = request_real(task->knobs, "work"),
        .chains = 1,
        .duty = 1,
    };
    size_t overwritten = knobs.write_share > 0 ? knobs.size : 0;
    char *memory = arena_claim(task->worker, mixture_bytes(&knobs), overwritten);
    mixture_start(&loaded->stream, &knobs, memory, task->seed);
    return (struct work){0};
}

static void run(void *state, uint64_t iterations)
{
    struct loaded *loaded = state;
    if (loaded->chaser) {
        loaded->chaser->run(loaded->chase, iterations);
        atomic_fetch_add(&chases_finished, 1);
        return;
    }
    for (loaded->runs++; atomic_load(&chases_finished) < loaded->runs;) {
        mixture_run(&loaded->stream, 1);
        observed.lines_read += mixture_accesses(&loaded->stream, DRAM_READS);
        observed.lines_written += mixture_accesses(&loaded->stream, DRAM_WRITES);
    }
}

/* The workers warm up out of step, so here the streams must not wait for the chase. */
static void touch(void *state, uint64_t iterations)
{
    struct loaded *loaded = state;
    if (loaded->chaser)
        loaded->chaser->run(loaded->chase, iterations);
    else
        mixture_run(&loaded->stream, 1);
}

static bool verify(const void *state, uint64_t iterations)
{
    const struct loaded *loaded = state;
    return loaded->chaser ? loaded->chaser->verify(loaded->chase, iterations)
                          : mixture_is_right(&loaded->stream);
}

PERFPRINT_KERNEL(struct loaded, .prepare = prepare, .run = run, .verify = verify, .touch = touch);
