/* One einsum an iteration, which the workers share: pad, multiply, crop. ../einsum has the rest. */
#include "../einsum/einsum.h"
#include "../einsum/ranges.h"
#include "kernel.h"
#include "team.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { SAMPLES = 64 };

struct state {
    struct einsum einsum;
    int worker, workers;
    bool pads, crops;
    void *scratch;
};

/* Gives every array its place after `base`, and returns the bytes that they take together. */
static size_t place(struct state *state, uintptr_t base)
{
    struct einsum *einsum = &state->einsum;
    size_t scratch = einsum_scratch_bytes(einsum), used = scratch * state->workers;
    state->scratch = (void *)(base + scratch * state->worker);
    for (enum operand which = FIRST; which < OPERANDS; which++) {
        einsum->given.data[which] = einsum->padded.data[which] = (float *)(base + used);
        used += whole_lines(einsum_elements(einsum, &einsum->given, which) * sizeof(float));
        if (einsum_is_padded(einsum, which)) {
            einsum->padded.data[which] = (float *)(base + used);
            used += whole_lines(einsum_elements(einsum, &einsum->padded, which) * sizeof(float));
        }
    }
    return used;
}

static struct range own_elements(const struct state *state, enum operand which)
{
    size_t elements = einsum_elements(&state->einsum, &state->einsum.given, which);
    return share_of(elements, LINE / sizeof(float), state->worker, state->workers);
}

/* Full mantissas, since a multiplier draws less power on simple numbers and may clock higher. */
static void fill(const struct state *state, enum operand which)
{
    struct range own = own_elements(state, which);
    float *data = state->einsum.given.data[which];
    for (size_t i = own.from; i < own.to; i++)
        data[i] = which == OUTPUT ? NAN : (int32_t)hash(OPERANDS * i + which) * 0x1p-31f;
}

static double flops(const struct einsum *einsum, const struct arrays *arrays)
{
    struct groups all = einsum->code->groups(arrays->extent);
    return 2.0 * all.batches * all.rows * all.columns * all.depth;
}

static struct work prepare(void *memory, const struct task *task)
{
    struct state *state = memory;
    const struct einsum *einsum = &state->einsum;
    *state = (struct state){
        .einsum = einsum_from(task->knobs), .worker = task->worker, .workers = task->workers};
    state->pads = einsum_is_padded(einsum, FIRST) || einsum_is_padded(einsum, SECOND);
    state->crops = einsum_is_padded(einsum, OUTPUT);
    size_t footprint = place(state, 0);
    place(state, (uintptr_t)arena_claim_together(task->worker, footprint));

    double bytes = 0;
    for (enum operand which = FIRST; which < OPERANDS; which++) {
        fill(state, which);
        bytes += (double)einsum_elements(einsum, &einsum->given, which) * sizeof(float);
    }
    double useful = flops(einsum, &einsum->given);
    return (struct work){
        .bytes = bytes / task->workers,
        .accesses = bytes / LINE / task->workers,
        .flops = useful / task->workers,
        .wasted_flops = (flops(einsum, &einsum->padded) - useful) / task->workers,
        .lines_read = bytes / LINE / task->workers,
        .read_footprint = (footprint + task->workers - 1) / task->workers,
        .pass = 1,
    };
}

static void copy(const struct state *state, void (*phase)(const struct einsum *, int, int))
{
    int64_t start = clock_ns(CLOCK_MONOTONIC);
    phase(&state->einsum, state->worker, state->workers);
    team_align();
    observed.copy_ns += clock_ns(CLOCK_MONOTONIC) - start;
}

static void run(void *memory, uint64_t iterations)
{
    const struct state *state = memory;
    for (; iterations; iterations--) {
        if (state->pads)
            copy(state, einsum_pad);
        einsum_multiply(&state->einsum, state->worker, state->scratch);
        team_align();
        if (state->crops)
            copy(state, einsum_crop);
    }
}

static float element(const struct einsum *einsum, enum operand which, const size_t *index)
{
    size_t offset = 0;
    for (int i = 0; i < einsum->code->rank[which]; i++) {
        int axis = einsum->code->axis[which][i];
        offset = offset * einsum->given.extent[axis] + index[axis];
    }
    return einsum->given.data[which][offset];
}

/* Against the definition, in doubles. The output's axes come first, and the summed ones after. */
static bool is_right(const struct einsum *einsum, size_t position)
{
    const size_t *extent = einsum->given.extent;
    int outer = einsum->code->rank[OUTPUT], axis;
    size_t index[MAX_AXES] = {0};
    for (axis = outer - 1; axis >= 0; position /= extent[axis--])
        index[axis] = position % extent[axis];

    double sum = 0, magnitude = 0, terms = 0;
    do {
        double term = (double)element(einsum, FIRST, index) * element(einsum, SECOND, index);
        sum += term, magnitude += fabs(term), terms++;
        for (axis = einsum->code->axes - 1; axis >= outer && ++index[axis] == extent[axis]; axis--)
            index[axis] = 0;
    } while (axis >= outer);

    double roundings = einsum->block.depth + terms / einsum->block.depth + 2;
    return fabs(element(einsum, OUTPUT, index) - sum) <= roundings * FLT_EPSILON * magnitude;
}

/* Every element was written, and a sample of them, with the first and the last, is right. */
static bool verify(const void *memory, uint64_t iterations)
{
    const struct state *state = memory;
    struct range own = own_elements(state, OUTPUT);
    size_t count = own.to - own.from, samples = least(SAMPLES, count);
    bool holds = true;
    for (size_t i = own.from; i < own.to; i++)
        holds &= !isnan(state->einsum.given.data[OUTPUT][i]);
    for (size_t i = 0; i < samples; i++) {
        size_t position = i == 0 ? 0 : i == 1 ? count - 1 : below(hash(i), count);
        holds &= is_right(&state->einsum, own.from + position);
    }
    return holds;
}

PERFPRINT_KERNEL(struct state, .prepare = prepare, .run = run, .verify = verify,
                 .in_lockstep = true);
