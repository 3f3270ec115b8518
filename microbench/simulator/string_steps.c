/* SPDX-License-Identifier: MIT OR Apache-2.0 */
#include "string_steps.h"

#ifdef VGA_amd64
#include "batch.h"
#include "counts.h"

#include "pub_tool_machine.h"

#include <libvex_guest_amd64.h>

enum { REP = 0xf3, MOVSB = 0xa4, STOSB = 0xaa };

static uint64_t smaller(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

/* The step has just used these lines, so nothing here can fault. */
static void finish_line(VexGuestAMD64State *cpu, uint64_t copies)
{
    if (cpu->guest_DFLAG != 1) /* it runs backwards */
        return;
    uint64_t bytes = smaller(cpu->guest_RCX, -cpu->guest_RDI % LINE);
    if (copies)
        bytes = smaller(bytes, -cpu->guest_RSI % LINE);
    const uint8_t *from = (const uint8_t *)cpu->guest_RSI;
    uint8_t *to = (uint8_t *)cpu->guest_RDI;
    for (uint64_t i = 0; i < bytes; i++) /* in order, since the two may overlap */
        to[i] = copies ? from[i] : cpu->guest_RAX;
    cpu->guest_RCX -= bytes;
    cpu->guest_RDI += bytes;
    cpu->guest_RSI += copies ? bytes : 0;
    counts.string_bytes += bytes;
}

void add_rest_of_line(IRSB *block, Addr instruction)
{
    const uint8_t *code = (const uint8_t *)instruction;
    if (code[0] != REP || (code[1] != MOVSB && code[1] != STOSB))
        return;
    IRExpr **arguments = mkIRExprVec_2(IRExpr_GSPTR(), mkIRExpr_HWord(code[1] == MOVSB));
    IRDirty *call =
        unsafeIRDirty_0_N(0, "finish_line", VG_(fnptr_to_fnentry)(finish_line), arguments);
    call->nFxState = 1;
    call->fxState[0].fx = Ifx_Modify;
    call->fxState[0].offset = offsetof(VexGuestAMD64State, guest_RAX);
    call->fxState[0].size = offsetof(VexGuestAMD64State, guest_RIP) - call->fxState[0].offset;
    call->fxState[0].nRepeats = call->fxState[0].repeatLen = 0;
    addStmtToIRSB(block, IRStmt_Dirty(call));
}
#else
void add_rest_of_line(IRSB *block, Addr instruction)
{
}
#endif
