/* The mixture as a kernel. An iteration is one round. */
#include "kernel.h"
#include "mixture.h"
#include "simulator.h"

static struct work prepare(void *state, const struct task *task)
{
    struct mixture *mix = state;
    struct mixture_knobs knobs;
#define READ_KNOB(name) knobs.name = request_real(task->knobs, #name);
    MIXTURE_KNOBS(READ_KNOB)
    knobs.size = task_share(task, "size", 32 << 10);
    if (IS_SIMULATED) {
        knobs.duty = 1;
        knobs.pace_ns = 0;
    }
    size_t overwritten = knobs.write_share > 0 ? knobs.size : 0;
    char *memory = arena_claim(task->worker, mixture_bytes(&knobs), overwritten);
    mixture_start(mix, &knobs, memory, task->seed);

    double written = mixture_accesses(mix, DRAM_WRITES);
    double streamed = mixture_accesses(mix, DRAM_STREAMED);
    double read = mixture_accesses(mix, DRAM_READS) + mixture_accesses(mix, DEPENDENT_READS);
    return (struct work){
        .bytes = 8 * (ROUND_ACCESSES - streamed) + LINE * streamed,
        .accesses = ROUND_ACCESSES,
        .loads = ROUND_ACCESSES - written - streamed,
        .stores = written + streamed,
        .lines_read = read,
        .lines_written = written,
        .lines_streamed = streamed,
        .read_footprint = knobs.size,
        .pass = read + written > 1e-3 ? knobs.size / LINE / (read + written) : 1,
    };
}

static void run(void *state, uint64_t rounds)
{
    struct mixture *mix = state;
    int64_t before = mix->slept_ns;
    mixture_run(mix, rounds);
    observed.slept_ns += mix->slept_ns - before;
}

static bool verify(const void *state, uint64_t rounds)
{
    const struct mixture *mix = state;
    return mix->memory_rounds == rounds && mixture_is_right(mix);
}

static void touch(void *state, uint64_t rounds)
{
    mixture_warm(state, rounds);
}

PERFPRINT_KERNEL(struct mixture, .prepare = prepare, .run = run, .verify = verify, .touch = touch);
