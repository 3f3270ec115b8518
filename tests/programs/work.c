/* Work whose amount or code depends on how it is run: work MODE [N] */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { SIDE = 1024, LINE = 64, STREAM_BYTES = 16 << 20 };

#define TEN_TIMES(step) step step step step step step step step step step

/* Ten dependent multiplications and two instructions of the loop, for each step. */
static void compute(long steps)
{
    uint64_t product = 3;
    while (steps--) {
        TEN_TIMES(product *= product; __asm__ volatile("" : "+r"(product));)
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* As a library does, it takes a faster path on a CPU that says that it has one. */
static void hash(long steps, int may_use_sha)
{
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;
    __cpuid_count(7, 0, eax, ebx, ecx, edx);
    if (may_use_sha && ebx & bit_SHA) {
        for (long i = 0; i < 8 * steps; i++)
            __asm__ volatile("sha256rnds2 %%xmm1, %%xmm2" : : : "xmm2");
        return;
    }
#endif
    (void)may_use_sha;
    compute(steps);
}

/* The same instructions either way, and the matrix fits an LLC of 8 MiB. */
static void sum_matrix(long laps, size_t row_step, size_t column_step)
{
    static volatile int matrix[SIDE * SIDE];
    for (size_t i = 0; i < SIDE * SIDE; i += SIDE)
        matrix[i] = 1;
    for (long lap = 0; lap < laps; lap++)
        for (size_t row = 0; row < SIDE; row++)
            for (size_t column = 0; column < SIDE; column++)
                (void)matrix[row * row_step + column * column_step];
}

/* 100,000 requests, each with much to compute and `lines` of memory to write. */
static void serve(long lines)
{
    volatile char *stream = malloc(STREAM_BYTES);
    for (long request = 0, place = 0; request < 100000; request++) {
        compute(40);
        for (long line = 0; line < lines; line++, place = (place + LINE) % STREAM_BYTES)
            stream[place] = 1;
    }
}

int main(int count, char **words)
{
#define IS(name) (strcmp(words[1], name) == 0)
    const long number = count > 2 ? atol(words[2]) : 0;
    if (IS("compute"))
        compute(number);
    while (IS("input") && getchar() != EOF)
        compute(number);
    for (const double end = now() + number; IS("timed") && now() < end;)
        compute(1000);
    if (IS("once") && fopen("done", "wx"))
        compute(number);
    if (IS("sha") || IS("plain"))
        hash(number, IS("sha"));
    if (IS("rows") || IS("columns"))
        sum_matrix(number, IS("rows") ? SIDE : 1, IS("rows") ? 1 : SIDE);
    if (IS("serve") || IS("crash"))
        serve(number);
    if (IS("crash"))
        raise(SIGSEGV);
    return 0;
}
