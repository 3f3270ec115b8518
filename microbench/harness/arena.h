/*
 * One mapping serves every point, because a first touch costs a hundred times a second one.
 * Each worker owns an equal slab of it and touches that first, so its pages are local.
 */
#pragma once

#include "pattern.h"
#include "protocol.h"

#include <stddef.h>

void arena_create(const struct request *request);

/* Prints the JSON members that say which pages and nodes the kernel really gave. */
void arena_print_placement(void);

size_t arena_slab_bytes(void);

/* The worker's slab: `bytes` of pattern, of which the caller may overwrite the first `written`. */
char *arena_claim(int worker, size_t bytes, size_t written);

/* The worker's slab, for a caller that fills all `bytes` itself. */
char *arena_claim_raw(int worker, size_t bytes);

/* The first `bytes` of the whole arena, to share. Every worker must ask, and the caller fills. */
char *arena_claim_together(int worker, size_t bytes);

/* Brings all that the worker last claimed into the caches. */
void arena_read_claimed(int worker);
