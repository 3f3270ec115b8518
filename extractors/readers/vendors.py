"""Whose CPU a trace came from, where its own contents show that."""

import re
from itertools import islice

import numpy as np

from extractors.model.trace import Trace
from extractors.readers.signs import lines_with

_NAMES = {
    "intel": r"GenuineIntel|Intel\(R\)|\bXeon\b",
    "amd": r"AuthenticAMD|\bEPYC\b|\bRyzen\b|\bAMD (?:K1[79]|Instinct|Family)",
    "arm": r"\bNeoverse\b|\bARMv[89]\b|Architecture: +aarch64",
}
_VENDOR_WORDS = ("intel", "xeon", "amd", "epyc", "ryzen", "neoverse", "armv", "aarch64")
# Event keys and PMU names that only one vendor has.
_EVENTS = {
    "intel": "unc_|uncore_|cpu_atom|cpu_core|cpu_clk_unhalted|inst_retired_any|instr_retired_any"
    "|mem_load_|mem_inst_|l2_rqsts|l2_lines_|l1d_replacement|br_misp_retired|uops_|longest_lat"
    "|topdown_(?:slots|retiring|fe|be|bad)|slots$|cycle_activity|offcore_|idq_|cas_count",
    "amd": "amd_|umc_|l2_cache_req_stat|l2_request_g|l3_lookup_state|ls_[a-z]|ex_ret_|de_[a-z]"
    "|l3_acceses|local_processor_|bp_l1|dram_channel_data|retired_instructions|cpu_clocks_unhalted",
    "arm": "armv[89]_|apple_|arm_|hisi_|nvidia_|l[123][di]_cache|ll_cache|br_mis_pred"
    "|stall_(?:slot|front|back)|inst_spec|op_retired|[di]tlb_walk$|bus_access|cmem_",
}
# Event tables, by what likwid, lscpu, PCM and uProf call their CPUs. The first that fits is meant.
_TABLES = {
    "zen5": r"Zen ?5|EPYC 9\w\w5",
    "zen4": r"Zen ?4|EPYC [89]\w\w4",
    "zen3": r"Zen ?3|EPYC 7\w\w3",
    "zen2": r"Zen ?2|EPYC 7\w\w2",
    "granite-rapids": r"Granite ?Rapids|Xeon\(R\) 6\d{3}P",
    "sapphire-rapids": r"(?:Sapphire|Emerald) ?Rapids|(?:Platinum|Gold|Silver) \d[45]\d\d",
    "icelake-sp": r"Ice ?lake[ -]?(?:SP|X)|(?:Platinum|Gold|Silver) \d3\d\d",
    "skylake-sp": r"(?:Sky|Cascade|Kaby|Coffee|Comet) ?lake|(?:Platinum|Gold|Silver) \d[12]\d\d",
    "neoverse-n1": r"Neoverse[ -]N1",
    "neoverse-v1": r"Neoverse[ -]V1",
    "neoverse-v2": r"Neoverse[ -]V2",
}
_CPU_LINES = ("cpu name", "cpu type", "model name", "processor name")
_PMU_KINDS = ("unit", "core_type")
_SAME_EVENT = 0.03  # by which multiplexing may set two counts of one event apart


def named_in(text: str) -> str:
    lines = "\n".join(text[at : at + 300] for at in islice(lines_with(text, _VENDOR_WORDS), 50))
    named = [vendor for vendor, pattern in _NAMES.items() if re.search(pattern, lines, re.I)]
    return named[0] if len(named) == 1 else ""


def table_named_in(text: str) -> str | None:
    lines = " ".join(text[at : at + 200].partition("\n")[0] for at in lines_with(text, _CPU_LINES))
    return next((name for name in _TABLES if lines and re.search(_TABLES[name], lines, re.I)), None)


def shown_by(trace: Trace) -> str:
    names = {series.key for series in trace.series}
    names |= {name for series in trace.series for kind, name in series.scope if kind in _PMU_KINDS}
    shown = [v for v, pattern in _EVENTS.items() if any(re.match(pattern, name) for name in names)]
    if shown:
        return shown[0] if len(shown) == 1 else ""
    return "arm" if _cache_events_are_l1(trace) else ""


def _cache_events_are_l1(trace: Trace) -> bool:
    """Whether perf's generic cache events count the L1, as on Arm.

    Both pairs must agree: a program that streams from DRAM misses L1 and LLC equally often.
    """
    pairs = (("cache_misses", "l1_dcache_load_misses"), ("cache_references", "l1_dcache_loads"))
    (misses, l1_misses), (references, l1_loads) = (
        [float(np.nansum(trace.total(key))) for key in pair] for pair in pairs
    )
    if not (l1_misses and l1_loads):
        return False
    return abs(misses / l1_misses - 1) < _SAME_EVENT and 0.9 < references / l1_loads < 1.1
