/* A proxy workload that perfprint fitted. knobs.h holds the fit, and says what it rests on. */
#include "proxy.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_SECONDS = 5, ROUNDS_BETWEEN_CLOCKS = 64 };

static const char *pages = PAGES;
static uint64_t iterations;
static double seconds = DEFAULT_SECONDS;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* With pages of `default`, it gets what malloc would give any program on this host. */
static char *patterned(size_t bytes)
{
    uint64_t *words;
    if (posix_memalign((void **)&words, sysconf(_SC_PAGESIZE), bytes) != 0) {
        fputs("proxy: cannot get its memory\n", stderr);
        exit(3);
    }
    if (strcmp(pages, "default") != 0)
        madvise(words, bytes, strcmp(pages, "huge") == 0 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = pattern_at(&words[i]);
    return (char *)words;
}

static void *serve(void *index)
{
    proxy state;
    proxy_start(&state, patterned, (uintptr_t)index);

    double start = now();
    if (iterations)
        proxy_run(&state, iterations);
    while (!iterations && now() - start < seconds)
        proxy_run(&state, ROUNDS_BETWEEN_CLOCKS);
    drain_stores();
    double elapsed = now() - start;

    if (!proxy_is_right(&state)) {
        fputs("proxy: the checksum is wrong\n", stderr);
        exit(3);
    }
    printf("thread %d: %" PRIu64 " iterations in %.3f s, %.3f ns an access\n", (int)(intptr_t)index,
           state.rounds, elapsed, 1e9 * elapsed / proxy_accesses(&state));
    return NULL;
}

static void read_options(int count, char **words)
{
    for (int i = 1; i < count; i++) {
        char *option = words[i], *equals = strchr(option, '='), *end;
        size_t length = equals ? (size_t)(equals - option) : strlen(option);
        const char *text = equals ? equals + 1 : i + 1 < count ? words[++i] : "";
        double value = strtod(text, &end);
        bool is_page_size =
            !strcmp(text, "small") || !strcmp(text, "huge") || !strcmp(text, "default");
        bool is_number = !*end && value > 0 && value < 1e15;
        if (is_number && value >= 1 && length > 2 && strncmp(option, "--iterations", length) == 0)
            iterations = value;
        else if (is_number && length > 2 && strncmp(option, "--seconds", length) == 0)
            seconds = value;
        else if (is_page_size && length > 2 && strncmp(option, "--pages", length) == 0)
            pages = text;
        else {
            fprintf(stderr,
                    "usage: proxy [--iterations N | --seconds S] [--pages small|huge|default]\n"
                    "It runs for %d s, on %s pages, unless told otherwise.\n",
                    DEFAULT_SECONDS, PAGES);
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
