/* SPDX-License-Identifier: MIT OR Apache-2.0 */
#include "dataflow.h"

#include "pub_tool_libcbase.h"
#include "pub_tool_mallocfree.h"

/* On x86-64 and Arm64 the integer registers and the flags come first, after two words. */
enum { FIRST_REGISTER_OFFSET = 16 };

void dataflow_start(struct dataflow *flow, const IRSB *block, const VexGuestLayout *layout)
{
    flow->temporaries = VG_(calloc)("dataflow", block->tyenv->types_used + 1, sizeof(origins));
    for (int number = 0; number < REGISTERS; number++)
        flow->registers[number] = (origins)1 << number;
    flow->registers_written = flow->access_values = flow->loads = 0;
    flow->layout = layout;
}

void dataflow_end(struct dataflow *flow)
{
    VG_(free)(flow->temporaries);
}

/* REGISTERS or more for one that is not followed. */
static unsigned register_at(const struct dataflow *flow, Int offset)
{
    if (offset == flow->layout->offset_IP || offset == flow->layout->offset_SP)
        return REGISTERS;
    return (unsigned)(offset - FIRST_REGISTER_OFFSET) / sizeof(uint64_t);
}

static origins origins_of(const struct dataflow *flow, const IRExpr *value)
{
#define OF(operand) origins_of(flow, value->Iex.operand)
    origins all = 0;
    switch (value->tag) {
    case Iex_RdTmp:
        return flow->temporaries[value->Iex.RdTmp.tmp];
    case Iex_Get: {
        unsigned source = register_at(flow, value->Iex.Get.offset);
        return source < REGISTERS ? flow->registers[source] : 0;
    }
    case Iex_Unop:
        return OF(Unop.arg);
    case Iex_Binop:
        return OF(Binop.arg1) | OF(Binop.arg2);
    case Iex_Triop:
        return OF(Triop.details->arg2) | OF(Triop.details->arg3);
    case Iex_ITE:
        return OF(ITE.cond) | OF(ITE.iftrue) | OF(ITE.iffalse);
    case Iex_CCall:
        for (int i = 0; value->Iex.CCall.args[i]; i++)
            all |= OF(CCall.args[i]);
        return all;
    default:
        return 0;
    }
#undef OF
}

void dataflow_load(struct dataflow *flow, const IRExpr *address, IRTemp result)
{
    flow->accesses[flow->access_values++] = origins_of(flow, address);
    origins loaded = (origins)1 << origin_of_load(flow->loads++);
    if (result != IRTemp_INVALID)
        flow->temporaries[result] = loaded;
}

void dataflow_store(struct dataflow *flow, const IRExpr *address, const IRExpr *data)
{
    flow->accesses[flow->access_values++] = origins_of(flow, address);
    flow->accesses[flow->access_values++] = data ? origins_of(flow, data) : 0;
}

void dataflow_compute(struct dataflow *flow, const IRStmt *statement)
{
    if (statement->tag == Ist_WrTmp) {
        flow->temporaries[statement->Ist.WrTmp.tmp] = origins_of(flow, statement->Ist.WrTmp.data);
    } else if (statement->tag == Ist_Put) {
        unsigned written = register_at(flow, statement->Ist.Put.offset);
        if (written < REGISTERS) {
            flow->registers[written] = origins_of(flow, statement->Ist.Put.data);
            flow->registers_written |= (origins)1 << written;
        }
    }
}

const struct flow *dataflow_at_exit(const struct dataflow *flow, const IRExpr *branch)
{
    unsigned values = flow->access_values + __builtin_popcountll(flow->registers_written);
    struct flow *copy = VG_(perm_malloc)(sizeof *copy + values * sizeof(origins), sizeof(origins));
    copy->branch = origins_of(flow, branch);
    copy->registers_written = flow->registers_written;
    VG_(memcpy)(copy->values, flow->accesses, flow->access_values * sizeof(origins));
    origins *next = copy->values + flow->access_values;
    for (origins left = flow->registers_written; left; left &= left - 1)
        *next++ = flow->registers[__builtin_ctzll(left)];
    return copy;
}
