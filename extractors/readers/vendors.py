"""Whose CPU a trace came from, where its own contents show that."""

import re

import numpy as np

from extractors.trace import Trace

_NAMES = {
    "intel": r"GenuineIntel|Intel\(R\)|\bXeon\b",
    "amd": r"AuthenticAMD|\bEPYC\b|\bRyzen\b|\bAMD (?:K1[79]|Instinct|Family)",
    "arm": r"\bNeoverse\b|\bARMv[89]\b|Architecture: +aarch64",
}
# Event keys and PMU names that only one vendor has.
_EVENTS = {
    "intel": "unc_|uncore_|cpu_atom|cpu_core|cpu_clk_unhalted|inst_retired_any|instr_retired_any"
    "|mem_load_|mem_inst_|l2_rqsts|l2_lines_|l1d_replacement|br_misp_retired|uops_|longest_lat"
    "|topdown_(?:slots|retiring|fe|be|bad)|slots$|cycle_activity|offcore_|idq_|cas_count",
    "amd": "amd_|umc_|l2_cache_req_stat|l2_request_g|l3_lookup_state|ls_[a-z]|ex_ret_|de_[a-z]"
    "|l3_acceses|bp_l1|dram_channel_data|retired_instructions|cpu_clocks_unhalted",
    "arm": "armv[89]_|arm_|hisi_|nvidia_|l[123][di]_cache|ll_cache|br_mis_pred|stall_(?:slot|front"
    "|back)|inst_spec|op_retired|[di]tlb_walk$|bus_access|cmem_",
}
_PMU_KINDS = ("unit", "core_type")
_SAME_EVENT = 0.03


def named_in(text: str) -> str:
    found = [vendor for vendor, pattern in _NAMES.items() if re.search(pattern, text)]
    return found[0] if len(found) == 1 else ""


def shown_by(trace: Trace) -> str:
    names = {series.key for series in trace.series}
    names |= {name for series in trace.series for kind, name in series.scope if kind in _PMU_KINDS}
    found = [v for v, pattern in _EVENTS.items() if any(re.match(pattern, name) for name in names)]
    if found:
        return found[0] if len(found) == 1 else ""
    return "arm" if _cache_events_are_l1(trace) else ""


def _cache_events_are_l1(trace: Trace) -> bool:
    """Both pairs must agree: a program that streams from DRAM misses L1 and LLC equally often."""
    pairs = (("cache_misses", "l1_dcache_load_misses"), ("cache_references", "l1_dcache_loads"))
    (misses, l1_misses), (references, l1_loads) = (
        [float(np.nansum(trace.total(key))) for key in pair] for pair in pairs
    )
    if not (l1_misses and l1_loads):
        return False
    return abs(misses / l1_misses - 1) < _SAME_EVENT and 0.9 < references / l1_loads < 1.1
