/* The thin layer that each API provides. Every failure is fatal, and names the call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "constants.h"

#define DEVICE_KERNELS(X)                                                                          \
    X(fill) X(check) X(perfprint_gather) X(perfprint_write) X(perfprint_copy) X(perfprint_triad)   \
    X(perfprint_chase) X(perfprint_fma)

#define AS_ENUMERATOR(name) KERNEL_##name,
enum device_kernel { DEVICE_KERNELS(AS_ENUMERATOR) DEVICE_KERNEL_COUNT };

struct device {
    char name[256];
    bool is_cpu;
    uint64_t l2_bytes, free_bytes;
    int units, largest_block;
};

struct launch {
    enum device_kernel kernel;
    uint64_t blocks, block_size;
    uint64_t count, step, first, passes;
    unsigned option;
};

struct device device_open(int index);
void device_allocate(uint64_t arena_bytes);
void device_launch(const struct launch *launch);
void device_copy(uint64_t to, uint64_t from, uint64_t bytes);
void device_clear_sums(void);
void device_read_sums(unsigned sums[SUMS]);

/* By the device's own clock, over what is queued between the two. */
void device_start_timer(void);
int64_t device_elapsed_ns(void);

#ifdef __cplusplus
#define REMEDY "\037"
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
}
#endif
