/* A slice is one short measurement of one point: prepare, warm up, time, verify. */
#pragma once

#include "protocol.h"

/* Measures the slice that the request describes, and prints the answer. */
void slice_measure(const struct request *request);
