/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * Stands in for physical addresses. Processes share a line of the LLC only where they really share
 * memory: mapped files, shared mappings, and what a child has not written since its fork.
 */
#pragma once

#include "batch.h"

/* `spaces` counts, for all processes, the address spaces handed out so far. */
void frames_start(uint64_t *spaces);

uint64_t physical_line(uint64_t line, bool writes);
