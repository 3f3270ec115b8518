#include "team.h"

#include "protocol.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORKERS = 8192, TRIES_BEFORE_SLEEP = 100000, SPINS_BEFORE_YIELD = 4096 };

static struct {
    int size;
    int cpus[MAX_WORKERS];
    sem_t calls;
    team_job *job;
    void *context;
    atomic_int arrived, generation, votes;
} team;

static void pin(int cpu)
{
    cpu_set_t *set = CPU_ALLOC(cpu + 1);
    size_t bytes = CPU_ALLOC_SIZE(cpu + 1);
    CPU_ZERO_S(bytes, set);
    CPU_SET_S(cpu, bytes, set);
    if (sched_setaffinity(0, bytes, set) != 0)
        fail("cannot pin a thread to CPU %d: %s", cpu, strerror(errno));
    CPU_FREE(set);
}

/*
 * A hypervisor moves a virtual CPU that goes idle, often next to the one that wakes it, where the
 * two then share a core. So workers stay awake across the short pauses between slices.
 */
static void await_call(void)
{
    for (int tries = 0; tries < TRIES_BEFORE_SLEEP; tries++) {
        if (sem_trywait(&team.calls) == 0)
            return;
        sched_yield();
    }
    while (sem_wait(&team.calls) != 0)
        ;
}

static void *serve(void *index)
{
    int worker = (int)(intptr_t)index;
    pin(team.cpus[worker]);
    for (;;) {
        await_call();
        team.job(worker, team.context);
        team_align();
    }
    return NULL;
}

void team_start(const char *cpus)
{
    for (char *end; *cpus; cpus = end + (*end == ',')) {
        long cpu = strtol(cpus, &end, 10);
        if (end == cpus || cpu < 0 || team.size == MAX_WORKERS)
            fail("cannot read the CPU list at %s", cpus);
        team.cpus[team.size++] = (int)cpu;
    }
    if (team.size == 0)
        fail("the CPU list is empty");

    sem_init(&team.calls, 0, 0);
    for (intptr_t worker = 1; worker < team.size; worker++) {
        pthread_t thread;
        int error = pthread_create(&thread, NULL, serve, (void *)worker);
        if (error)
            fail("cannot start a thread: %s", strerror(error));
    }
    pin(team.cpus[0]);
}

int team_size(void)
{
    return team.size;
}

void team_run(team_job *job, void *context)
{
    team.job = job;
    team.context = context;
    for (int worker = 1; worker < team.size; worker++)
        sem_post(&team.calls);
    job(0, context);
    team_align();
}

void team_align(void)
{
    int generation = atomic_load(&team.generation);
    if (atomic_fetch_add(&team.arrived, 1) == team.size - 1) {
        atomic_store(&team.arrived, 0);
        atomic_fetch_add(&team.generation, 1);
        return;
    }
    /* An emulator runs one thread at a time, so a pure spin would stall there. */
    for (unsigned spins = 1; atomic_load(&team.generation) == generation; spins++)
        if (spins % SPINS_BEFORE_YIELD == 0)
            sched_yield();
}

bool team_any(bool yes)
{
    atomic_fetch_add(&team.votes, yes);
    team_align();
    bool any = atomic_load(&team.votes) > 0;
    team_align();
    atomic_fetch_sub(&team.votes, yes);
    team_align();
    return any;
}
