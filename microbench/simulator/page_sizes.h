/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* Which of a process's memory the kernel has really put in huge pages. */
#pragma once

#include "batch.h"

/* Until this is called, every page counts as small. */
void page_sizes_start(void);

/* `region` is an address over 2 MiB, which the program has just touched. */
bool is_huge(uint64_t region);

/* The kernel is asked again about this memory, when it is next touched. */
void page_sizes_forget(uintptr_t start, size_t bytes);

void page_sizes_forget_all(void);
