#include "kernel.h"

#include <string.h>

enum { MAX_KERNELS = 64 };

static const struct kernel *kernels[MAX_KERNELS];
static int registered;
static _Thread_local size_t memory_taken;

void kernel_register(const struct kernel *kernel)
{
    if (registered == MAX_KERNELS)
        fail("there are more than %d kernels", MAX_KERNELS);
    kernels[registered++] = kernel;
}

const struct kernel *kernel_named(const char *name)
{
    for (int i = 0; i < registered; i++)
        if (strcmp(kernels[i]->name, name) == 0)
            return kernels[i];
    fail("its source declares no kernel" REMEDY "End the file with PERFPRINT_KERNEL");
}

struct work kernel_prepare(const struct kernel *kernel, void *state, const struct task *task)
{
    if (!kernel->prepare || !kernel->run || !kernel->verify)
        fail("the kernel is incomplete" REMEDY "Give PERFPRINT_KERNEL .prepare, .run and .verify");
    memory_taken = 0;
    struct work work = kernel->prepare(state, task);
    if (task->worker == 0 && !(work.pass > 0))
        fail("the kernel declares no pass, so its caches cannot be warmed" REMEDY
             "Set .pass to the iterations that cover its buffers once");
    return work;
}

int64_t task_int(const struct task *task, const char *knob)
{
    return request_int(task->knobs, knob);
}

double task_real(const struct task *task, const char *knob)
{
    return request_real(task->knobs, knob);
}

bool task_is(const struct task *task, const char *knob, const char *word)
{
    return request_is(task->knobs, knob, word);
}

size_t task_share(const struct task *task, const char *knob, size_t granule)
{
    size_t bytes = task_int(task, knob) / task->workers / granule * granule;
    if (bytes == 0)
        fail("%s leaves a thread less than %zu bytes", knob, granule);
    return bytes;
}

void *task_memory(const struct task *task, size_t bytes)
{
    size_t start = memory_taken;
    if (bytes > arena_slab_bytes() - start)
        fail("task_memory was asked for more than the kernel's size knobs add up to" REMEDY
             "Give `split: true` to each knob that is the size of a buffer");
    memory_taken += (bytes + LINE - 1) / LINE * LINE;
    return arena_claim_raw(task->worker, memory_taken) + start;
}
