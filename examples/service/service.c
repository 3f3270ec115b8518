/*
 * A small request loop with memory knobs like those of DCPerf's FeedSim, as an example for
 * `perfprint tune --space`. Each call parses a little, then reads and writes at hashed offsets.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { CALLS = 40000, PARSE_STEPS = 24, LINE = 64, PAGE = 4096 };

static size_t knob(const char *name, size_t fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

static uint64_t next(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return *state >> 24;
}

int main(void)
{
    size_t bytes = knob("BUFFER_MB", 64) << 20, stride = knob("STRIDE", 64);
    size_t reads = knob("READS", 16), writes = knob("WRITES", 0);
    size_t allocated = bytes + reads * stride + writes * LINE;
    volatile unsigned char *buffer = calloc(allocated, 1);
    if (!buffer || !bytes)
        return 1;
    /* Until a page is written, it is the kernel's one page of zeros, and reading it never misses. */
    for (size_t i = 0; i < allocated; i += PAGE)
        buffer[i] = 1;

    uint64_t state = 1, sum = 0;
    for (int call = 0; call < CALLS; call++) {
        for (int step = 0; step < PARSE_STEPS; step++)
            sum += next(&state) % 7;
        size_t from = next(&state) % bytes, to = next(&state) % bytes;
        for (size_t i = 0; i < reads; i++)
            sum += buffer[from + i * stride];
        for (size_t i = 0; i < writes; i++)
            buffer[to + i * LINE] = sum;
    }
    printf("%llu\n", (unsigned long long)sum);
    return 0;
}
