/* Independent multiply-adds in registers: enough chains to hide the latency on every pipe. */
#include "kernel.h"

#if VECTOR_BYTES == 64 || defined(__aarch64__)
#define CHAINS 24
#else
#define CHAINS 12
#endif
#define EACH_CHAIN _Pragma("GCC unroll 24") for (int i = 0; i < CHAINS; i++)

/* Small enough that a float counts them exactly. */
enum { ROUNDS = 4096 };

typedef float single_vector __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __aarch64__ /* its instruction adds into the destination, which C would hoist the product   \
                      of */
#define STEP(x, unit, lanes)                                                                       \
    __asm__("fmla %0." lanes ", %1." lanes ", %1." lanes : "+w"(x) : "w"(unit))
#else
#define STEP(x, unit, lanes) x = x * unit + unit
#endif

struct fma {
    bool is_double;
    volatile double one;
    uint64_t steps;
};

/* Each step adds one, so a chain ends at the number of its steps. */
#define DEFINE_ITERATION(name, type, scalar, lanes)                                                \
    static void name(struct fma *fma)                                                              \
    {                                                                                              \
        const type unit = (type){0} + (scalar)fma->one;                                            \
        type x[CHAINS], total = {0};                                                               \
        EACH_CHAIN x[i] = unit * (scalar)i;                                                        \
        _Pragma("GCC unroll 2") for (int round = 0; round < ROUNDS; round++)                       \
            EACH_CHAIN STEP(x[i], unit, lanes);                                                    \
        EACH_CHAIN total += x[i] - (scalar)i;                                                      \
        for (size_t lane = 0; lane < sizeof total / sizeof(scalar); lane++)                        \
            fma->steps += (uint64_t)total[lane];                                                   \
    }

DEFINE_ITERATION(iterate_single, single_vector, float, "4s")
DEFINE_ITERATION(iterate_double, real_vector, double, "2d")

static uint64_t steps_an_iteration(const struct fma *fma)
{
    return ROUNDS * CHAINS * (VECTOR_BYTES / (fma->is_double ? sizeof(double) : sizeof(float)));
}

static struct work prepare(void *state, const struct task *task)
{
    struct fma *fma = state;
    fma->is_double = request_is(task->knobs, "precision", "fp64");
    fma->one = 1;
    return (struct work){.flops = 2 * steps_an_iteration(fma), .pass = 1};
}

static void run(void *state, uint64_t iterations)
{
    struct fma *fma = state;
    for (; iterations; iterations--)
        (fma->is_double ? iterate_double : iterate_single)(fma);
}

static bool verify(const void *state, uint64_t iterations)
{
    const struct fma *fma = state;
    return fma->steps == iterations * steps_an_iteration(fma);
}

PERFPRINT_KERNEL(struct fma, .prepare = prepare, .run = run, .verify = verify);
