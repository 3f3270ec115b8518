/* A set of regions as a kernel. An iteration is one round of its schedule. */
#include "kernel.h"
#include "regions.h"
#include "simulator.h"

/* A kernel that is built on demand is one translation unit. */
#include "layout.c"
#include "steps.c"

enum { ROUNDS_TO_SETTLE = 4 };

struct state {
    struct replica replica;
    double bytes_to_warm;
};

static struct work prepare(void *memory, const struct task *task)
{
    struct state *state = memory;
    struct replica_knobs knobs;
#define READ_KNOB(name) knobs.name = request_real(task->knobs, #name);
    REPLICA_KNOBS(READ_KNOB)
    if (!replica_read_regions(&knobs, request_text(task->knobs, "regions")))
        fail("its regions cannot be read");
    if (IS_SIMULATED) {
        knobs.duty = 1;
        knobs.pace_ns = 0;
    }
    const size_t bytes = replica_bytes(&knobs);
    replica_start(&state->replica, &knobs, arena_claim(task->worker, bytes, 0), task->seed);
    /* It warms in one go, so the passes say how much, and the rounds only settle the core. */
    const double passes = task_real(task, "warm_passes");
    state->bytes_to_warm = passes * (bytes + CODE_PAGES * PAGE);
    return (struct work){
        .bytes = 8 * state->replica.accesses,
        .accesses = state->replica.accesses,
        .loads = state->replica.accesses,
        .read_footprint = bytes,
        .pass = passes ? ROUNDS_TO_SETTLE / passes : 1,
    };
}

static void run(void *memory, uint64_t rounds)
{
    struct replica *replica = &((struct state *)memory)->replica;
    int64_t before = replica->slept_ns;
    replica_run(replica, rounds);
    observed.slept_ns += replica->slept_ns - before;
}

static void touch(void *memory, uint64_t rounds)
{
    struct state *state = memory;
    if (state->bytes_to_warm)
        replica_warm(&state->replica, state->bytes_to_warm);
    state->bytes_to_warm = 0;
    run(state, rounds);
}

static bool verify(const void *memory, uint64_t rounds)
{
    const struct replica *replica = &((const struct state *)memory)->replica;
    return replica->rounds == rounds && replica_is_right(replica);
}

PERFPRINT_KERNEL(struct state, .prepare = prepare, .run = run, .verify = verify, .touch = touch);
