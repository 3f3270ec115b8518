/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* What a program run with --on-request=yes may ask, beside callgrind's own start and stop. */
#pragma once

/* Its argument is 1 or 0. */
#define PERFPRINT_SET_COUNTING VG_USERREQ_TOOL_BASE('P', 'P')
