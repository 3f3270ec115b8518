/*
 * The widest vectors that the compiler was told to use, through the vector extension of gcc
 * and clang. Only non-temporal stores need an instruction by name.
 */
#pragma once

#include <stdint.h>

#if defined(__AVX512F__)
#define ISA "avx512"
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define ISA "avx2"
#define VECTOR_BYTES 32
#elif defined(__x86_64__)
#define ISA "sse2"
#define VECTOR_BYTES 16
#elif defined(__aarch64__)
#define ISA "neon"
#define VECTOR_BYTES 16
#else
#error "the kernels run on x86-64 and aarch64"
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")

enum { LINE = 64, LANES = VECTOR_BYTES / 8, LINE_VECTORS = LINE / VECTOR_BYTES };

typedef uint64_t vector __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef double real_vector __attribute__((vector_size(VECTOR_BYTES), may_alias));

typedef struct {
    vector part[LINE_VECTORS];
} cache_line;

/* Makes the compiler forget what memory holds, so that it cannot merge or drop passes. */
INLINE void forget_memory(void)
{
    __asm__ volatile("" ::: "memory");
}

#if defined(SIMULATED)

/*
 * Valgrind takes a non-temporal store for an ordinary one, which would read its line and evict
 * another. Here one instruction that touches nothing stands in, and its line is added afterwards.
 */
INLINE void stream_line(cache_line *to, cache_line value)
{
    UNROLL
    for (int i = 0; i < LINE_VECTORS; i++)
#ifdef __x86_64__
        __asm__ volatile("nop" : "=m"(to->part[i]) : "x"(value.part[i]));
#else
        __asm__ volatile("nop" : "=m"(to->part[i]) : "w"(value.part[i]));
#endif
}

INLINE void stream_word(uint64_t *to, uint64_t value)
{
    __asm__ volatile("nop" : "=m"(*to) : "r"(value));
}

INLINE void drain_stores(void)
{
}

#elif defined(__x86_64__)

INLINE void stream_line(cache_line *to, cache_line value)
{
    UNROLL
    for (int i = 0; i < LINE_VECTORS; i++)
#ifdef __AVX__
        __asm__ volatile("vmovntdq %1, %0" : "=m"(to->part[i]) : "x"(value.part[i]));
#else
        __asm__ volatile("movntdq %1, %0" : "=m"(to->part[i]) : "x"(value.part[i]));
#endif
}

INLINE void stream_word(uint64_t *to, uint64_t value)
{
    __asm__ volatile("movnti %1, %0" : "=m"(*to) : "r"(value));
}

/* Non-temporal stores wait in write-combining buffers; the clock must not stop before them. */
INLINE void drain_stores(void)
{
    __asm__ volatile("sfence" ::: "memory");
}

#else

INLINE void stream_line(cache_line *to, cache_line value)
{
    __asm__ volatile("stnp %q2, %q3, [%1]\n\tstnp %q4, %q5, [%1, 32]"
                     : "=m"(*to)
                     : "r"(to), "w"(value.part[0]), "w"(value.part[1]), "w"(value.part[2]),
                       "w"(value.part[3]));
}

INLINE void stream_word(uint64_t *to, uint64_t value)
{
    __asm__ volatile("stnp %w2, %w3, [%1]" : "=m"(*to) : "r"(to), "r"(value), "r"(value >> 32));
}

INLINE void drain_stores(void)
{
    __asm__ volatile("dmb ishst" ::: "memory");
}

#endif
