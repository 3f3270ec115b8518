/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * Stands in for physical addresses. Processes share a line of the LLC only where they really share
 * memory: mapped files, shared mappings, what a child has not written since its fork, and the
 * kernel's page of zeros, which stands behind all memory that has only been read.
 */
#pragma once

#include "batch.h"

/*
 * `spaces` counts, for all processes, the address spaces handed out so far. Unless the tool
 * `sees_every_write`, all memory is taken to have been written.
 */
void frames_start(uint64_t *spaces, bool sees_every_write);

/* What a load of `line` brings into the private caches: itself, or a line of the page of zeros. */
uint64_t line_loaded(uint64_t line);

uint64_t physical_line(uint64_t line, bool writes);

/* What the program's system calls do to its pages. */
void frames_after_syscall(unsigned number, const unsigned long *arguments, uintptr_t result);
