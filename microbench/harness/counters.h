/* Opens the events that it is told to, and reports them raw. Scaling is the caller's business. */
#pragma once

#include "protocol.h"

/* Adds one event for the next slice. */
void counters_add(const struct request *request);

/* Each acts on the worker's own events, from the worker's own thread. */
void counters_open(int worker);
void counters_close(int worker);

/* `shared` picks the events that watch a CPU or socket, rather than the calling thread. */
void counters_start(int worker, bool shared);
void counters_stop(int worker, bool shared);

/* Prints a JSON array, in the order of adding, and forgets the events. */
void counters_print_and_clear(void);
