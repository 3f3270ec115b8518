/* The thin layer that each API provides. Every failure is fatal, and names the call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "constants.h"

#define DEVICE_KERNELS(X)                                                                          \
    X(fill) X(check) X(evict) X(go_round) X(perfprint_gather) X(perfprint_write) X(perfprint_copy) \
    X(perfprint_triad) X(perfprint_chase) X(perfprint_l1) X(perfprint_shared) X(perfprint_fma)     \
    X(perfprint_fma64) X(perfprint_launch)

#define AS_ENUMERATOR(name) KERNEL_##name,
enum device_kernel { DEVICE_KERNELS(AS_ENUMERATOR) DEVICE_KERNEL_COUNT };

struct device {
    char name[256], architecture[64], pci_address[32];
    bool is_cpu, has_doubles, has_peer;
    uint64_t l2_bytes, free_bytes;
    int units, largest_block;
    int memory_khz, bus_bits; /* 0 where they are unknown, or the memory is the host's */
    uint64_t cached_bytes;    /* of the last cache, which only the caller knows */
    uint64_t spare_at;        /* an offset in the arena. Twice `cached_bytes` are unused there */
};

struct launch {
    enum device_kernel kernel;
    uint64_t blocks, block_size;
    struct arguments given;
};

enum route { TO_DEVICE, TO_HOST, TO_PEER, FROM_PEER };

struct device device_open(int index);
void device_allocate(uint64_t arena_bytes);
void device_launch(const struct launch *launch);
void device_copy(uint64_t to, uint64_t from, uint64_t bytes);
void device_read(void *into, uint64_t from, uint64_t bytes);
void device_clear_sums(void);
void device_read_sums(unsigned sums[SUMS]);

/* Pinned. A transfer is between the start of the arena and the start of this, or of a peer's. */
unsigned *device_host_buffer(uint64_t bytes);
void device_transfer(enum route route, uint64_t bytes);

/* Through the vendor's BLAS. Three matrices of n by n lie `apart` bytes apart: C = A^T B, A, B. */
void device_plan_product(const char *precision, uint64_t n, uint64_t apart);
void device_multiply(void);

/* By the device's own clock, over what is queued between the two. */
void device_start_timer(void);
int64_t device_elapsed_ns(void);

#ifdef __cplusplus
#define REMEDY "\037"
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
}
#endif
