/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * Valgrind runs `rep movsb` and `rep stosb` a byte at a time, and glibc uses them for most large
 * copies. The bytes that follow a step in the same cache lines tell the models nothing new, so they
 * are moved at once.
 */
#pragma once

#include "pub_tool_basics.h"

#include "pub_tool_tooliface.h"

/* Goes after one step of the instruction, and adds nothing for any other instruction. */
void add_rest_of_line(IRSB *block, Addr instruction);
