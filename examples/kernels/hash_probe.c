/* Random probes of a table, as a hash join makes them. Its knobs are in hash_probe.yaml. */
#include <perfprint.h>

struct probe {
    uint64_t *table, slots, key;
    uint64_t probes, found, expected; /* the checksum */
};

static struct work prepare(void *state, const struct task *task)
{
    struct probe *p = state;
    size_t bytes = task_share(task, "size", 64);
    p->table = task_memory(task, bytes);
    p->slots = bytes / sizeof *p->table;
    p->key = task->seed;
    for (uint64_t slot = 0; slot < p->slots; slot++)
        p->table[slot] = slot;
    /* One iteration is one probe: 8 bytes, from one cache line. */
    return (struct work){
        .bytes = 8, .accesses = 1, .lines_read = 1, .read_footprint = bytes, .pass = bytes / 64.0};
}

static void run(void *state, uint64_t iterations)
{
    struct probe p = *(struct probe *)state; /* a copy, which stays in registers */
    for (uint64_t i = 0; i < iterations; i++) {
        p.key = p.key * 6364136223846793005u + 1442695040888963407u;
        uint64_t slot = (__uint128_t)p.key * p.slots >> 64;
        p.found += p.table[slot];
        p.expected += slot;
        p.probes++;
    }
    *(struct probe *)state = p;
}

static bool verify(const void *state, uint64_t iterations)
{
    const struct probe *p = state;
    return p->probes == iterations && p->found == p->expected;
}

PERFPRINT_KERNEL(struct probe, .prepare = prepare, .run = run, .verify = verify);
