/*
 * The build that runs under Valgrind's cache model. Setting up a buffer costs more instructions
 * than measuring it, so where Valgrind's header is installed the model is on only for the kernel.
 */
#pragma once

#if defined(SIMULATED) && __has_include(<valgrind/callgrind.h>)
#include "../simulator/requests.h"

#include <valgrind/callgrind.h>
/* perfprint looks for this text in the program. */
__attribute__((used)) static const char simulator_switches[] = "switches the simulator";
#define SIMULATOR_START() CALLGRIND_START_INSTRUMENTATION
#define SIMULATOR_STOP() CALLGRIND_STOP_INSTRUMENTATION
#define SIMULATOR_COUNT(on) VALGRIND_DO_CLIENT_REQUEST_STMT(PERFPRINT_SET_COUNTING, on, 0, 0, 0, 0)
#else
#define SIMULATOR_START() (void)0
#define SIMULATOR_STOP() (void)0
#define SIMULATOR_COUNT(on) (void)(on)
#endif

#ifdef SIMULATED
enum { IS_SIMULATED = 1 };
#else
enum { IS_SIMULATED = 0 };
#endif
