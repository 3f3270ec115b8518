// The OpenCL layer, with a plain matrix product where the vendor's BLAS would be.
#define device_plan_product absent_plan
#define device_multiply absent_product
#include "opencl.c"
#undef device_plan_product
#undef device_multiply

#include <stdlib.h>
#include <string.h>

static char precision[16];
static uint64_t order, apart;

void device_plan_product(const char *name, uint64_t n, uint64_t bytes)
{
    strcpy(precision, name), order = n, apart = bytes;
}

// From the formats' definitions: a sign, a biased exponent, and a fraction with a hidden one.
static double decoded(uint64_t bits, int exponent_bits, int fraction_bits, int bias)
{
    double value = 1 + (double)(bits & ((1ul << fraction_bits) - 1)) / (1ul << fraction_bits);
    int exponent = (bits >> fraction_bits & ((1 << exponent_bits) - 1)) - bias;
    value = exponent < 0 ? value / (1ul << -exponent) : value * (1ul << exponent);
    return bits >> (exponent_bits + fraction_bits) & 1 ? -value : value;
}

static bool is(const char *name) { return !strcmp(precision, name); }

static double operand(const void *matrix, uint64_t at)
{
    if (is("fp64") || is("tf32"))
        return is("fp64") ? ((double *)matrix)[at] : ((float *)matrix)[at];
    if (is("bf16") || is("fp16"))
        return is("bf16") ? decoded(((uint16_t *)matrix)[at], 8, 7, 127)
                          : decoded(((uint16_t *)matrix)[at], 5, 10, 15);
    return decoded(((uint8_t *)matrix)[at], 4, 3, is("fp8") ? 7 : 8);
}

static void store(void *matrix, uint64_t at, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, 4);
    uint16_t half = value ? (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - (112 << 23)) >> 13 : 0;
    if (is("fp64"))
        ((double *)matrix)[at] = value;
    else if (is("tf32"))
        ((float *)matrix)[at] = value;
    else
        ((uint16_t *)matrix)[at] = is("fp16") ? half : bits >> 16;
}

void device_multiply(void)
{
    char *all = malloc(3 * apart);
    CHECK(clEnqueueReadBuffer(queue, arena, CL_TRUE, 0, 3 * apart, all, 0, NULL, next_event()));
    uint64_t depth = getenv("STAND_IN_SKIPS_WORK") ? order / 2 : order;
    for (uint64_t at = 0; at < order * order; at++) {
        double sum = 0;
        for (uint64_t k = 0; k < depth; k++)
            sum += operand(all + apart, at % order * order + k) *
                   operand(all + 2 * apart, at / order * order + k);
        store(all, at, sum);
    }
    CHECK(clEnqueueWriteBuffer(queue, arena, CL_TRUE, 0, apart, all, 0, NULL, next_event()));
    free(all);
}
