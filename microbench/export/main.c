/* A proxy workload that perfprint fitted. knobs.h holds the fit, and says what it rests on. */
#include "knobs.h"
#include "mixture.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { DEFAULT_SECONDS = 5, ROUNDS_BETWEEN_CLOCKS = 64 };

static const struct mixture_knobs knobs = KNOBS;
static uint64_t iterations;
static double seconds = DEFAULT_SECONDS;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static char *patterned(size_t bytes)
{
    uint64_t *words = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (words == MAP_FAILED) {
        perror("proxy: cannot get its memory");
        exit(3);
    }
    madvise(words, bytes, HUGE_PAGES ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = pattern_at(&words[i]);
    return (char *)words;
}

static void *serve(void *index)
{
    struct mixture mix;
    mixture_start(&mix, &knobs, patterned(mixture_bytes(&knobs)), (uintptr_t)index);
    double lines = ROUND_ACCESSES * knobs.dram_share;
    mixture_warm(&mix, lines > 1e-3 ? WARM_BYTES / LINE / lines : 1);

    double start = now();
    if (iterations)
        mixture_run(&mix, iterations);
    while (!iterations && now() - start < seconds)
        mixture_run(&mix, ROUNDS_BETWEEN_CLOCKS);
    drain_stores();
    double elapsed = now() - start;

    if (!mixture_is_right(&mix)) {
        fputs("proxy: the checksum is wrong\n", stderr);
        exit(3);
    }
    printf("thread %d: %" PRIu64 " iterations in %.3f s, %.3f ns an access\n", (int)(intptr_t)index,
           mix.rounds, elapsed, 1e9 * elapsed / mix.rounds / ROUND_ACCESSES);
    return NULL;
}

static void read_options(int count, char **words)
{
    for (int i = 1; i < count; i++) {
        char *option = words[i], *equals = strchr(option, '='), *end;
        size_t length = equals ? (size_t)(equals - option) : strlen(option);
        double value = strtod(equals ? equals + 1 : i + 1 < count ? words[++i] : "", &end);
        bool is_number = !*end && value > 0 && value < 1e15;
        if (is_number && value >= 1 && length > 2 && strncmp(option, "--iterations", length) == 0)
            iterations = value;
        else if (is_number && length > 2 && strncmp(option, "--seconds", length) == 0)
            seconds = value;
        else {
            fprintf(stderr, "usage: proxy [--iterations N | --seconds S]  (default: %d s)\n",
                    DEFAULT_SECONDS);
            exit(2);
        }
    }
}

int main(int count, char **words)
{
    read_options(count, words);
    pthread_t others[THREADS];
    for (intptr_t i = 1; i < THREADS; i++)
        if (pthread_create(&others[i], NULL, serve, (void *)i) != 0) {
            fputs("proxy: cannot start a thread\n", stderr);
            return 3;
        }
    serve(0);
    for (int i = 1; i < THREADS; i++)
        pthread_join(others[i], NULL);
    return 0;
}
