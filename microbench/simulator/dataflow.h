/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* Works out, while a block is translated, what each of its addresses and results comes from. */
#pragma once

#include "batch.h"

#include "pub_tool_basics.h"

#include "pub_tool_tooliface.h"

struct dataflow {
    origins *temporaries;
    origins registers[REGISTERS], registers_written;
    origins accesses[2 * MOST_BLOCK_ACCESSES];
    unsigned access_values, loads;
    const VexGuestLayout *layout;
};

void dataflow_start(struct dataflow *flow, const IRSB *block, const VexGuestLayout *layout);
void dataflow_end(struct dataflow *flow);

/* `result` may be IRTemp_INVALID, and `data` NULL. */
void dataflow_load(struct dataflow *flow, const IRExpr *address, IRTemp result);
void dataflow_store(struct dataflow *flow, const IRExpr *address, const IRExpr *data);

/* For a statement that does not touch memory. */
void dataflow_compute(struct dataflow *flow, const IRStmt *statement);

/* A lasting copy of the flow so far, for an exit that `branch` decides. */
const struct flow *dataflow_at_exit(const struct dataflow *flow, const IRExpr *branch);
