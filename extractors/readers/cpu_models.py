"""Applies what is known of a trace's CPU: its raw event codes, and its own formulas."""

import re
from dataclasses import replace

import numpy as np

from extractors.base.caller import argument
from extractors.model.counters import portable, tables
from extractors.model.counters.plan import needs_both_threads
from extractors.model.counters.tables import EventTable, Siblings
from extractors.model.trace import Notes, Series, Trace, event_key
from extractors.readers.perf import stated

_RAW = re.compile(r"r(0x)?[\da-fA-F]+$|.*(event|config)=", re.I)
_EITHER_THREAD, _EITHER_RECOVERS = "cpu_clk_unhalted_thread_any", "int_misc_recovery_cycles_any"
_SLOT_EVENTS = ("idq_uops_not_delivered_core", "uops_retired_retire_slots")
_SURELY_SMT = 1.05  # with one thread a core, the core's cycles are the thread's
_CODED = re.compile(f"{_RAW.pattern}|{portable.MARKER}", re.I)


def for_cpu(trace: Trace, cpu: str | None, named: str | None = None) -> Trace:
    """Applies the first there is of these event tables.

    They are: the one that it was recorded with; `cpu`, which may be a vendor; `named`, which is
    that of a CPU that the file names; and the one that its events show.
    """
    notes, coded = trace.notes, trace.events
    named = named if notes.has_counts else None
    if not (cpu or named or notes.stated or any(map(_CODED.match, coded))):
        return trace  # reading the tables takes longer than reading most traces
    markers = [event for event in coded if event.startswith(portable.MARKER)]
    marked = _recorded_table(notes, markers, cpu)
    if name := marked or cpu or named or _evident_table(trace):
        table = tables.named(name)
        if notes.vendor and table.vendor and notes.vendor != table.vendor and not marked:
            notes.warn(
                f"The trace looks like {notes.vendor}'s, and is read as {table.vendor}'s, as asked."
            )
        notes.vendor = table.vendor or notes.vendor
        notes.hardware = notes.hardware or (table.name if _is_of_one_model(table) else "")
        _note_stated_host(notes, table)
        trace = replace(trace, series=[_named(series, table) for series in trace.series])
        sure = (event for event in trace.events if marked or event not in coded)
        notes.never_zero = {*map(event_key, sure)} & {*map(event_key, table.sure_to_count)}
        notes.quantities = table.quantities_with(_siblings(trace, table))
        if markers:
            is_count = [series.event not in markers for series in trace.series]
            trace = trace.columns(np.flatnonzero(is_count).tolist())
    raw = filter(_RAW.match, trace.events)
    notes.unread_events = [event for event in raw if "software/" not in event.lower()]
    return trace


def _recorded_table(notes: Notes, markers: list[str], cpu: str | None) -> str | None:
    """The event table that perfprint's own perf command named, if it is here."""
    marked = stated.last(notes, "table") or next(iter(markers), "").removeprefix(portable.MARKER)
    asked = cpu and tables.named(cpu)  # a misspelt name is refused even where it is not needed
    if marked and marked not in tables.all_tables():
        notes.warn(f"It was recorded with the event table {marked}, which is not here.")
        return None
    if marked and asked and asked.name not in (marked, tables.named(marked).vendor):
        notes.warn(
            f"{argument('cpu', cpu)} is not used: the trace was recorded with the event table "
            f"{marked}, and is read with that."
        )
    return marked


def _is_of_one_model(table: EventTable) -> bool:
    return table.inherits not in ("", tables.GENERIC)


def mark_tlb_refills(trace: Trace) -> None:
    """Arm's kernel driver maps perf's generic TLB misses to another event than x86's do."""
    for tlb in ("dtlb", "itlb") if trace.notes.vendor == "arm" else ():
        why = (
            f"on Arm, {tlb[0]}TLB-load-misses counts first-level refills, which far outnumber the "
            f"page walks that it counts elsewhere. Record {tlb}_walk"
        )
        trace.notes.suspects |= {f"{tlb}_load_misses": why, f"{tlb}_misses_from_rate": why}


def _note_stated_host(notes: Notes, table: EventTable) -> None:
    if {1, 2} <= (sizes := stated.caches(notes)).keys():
        notes.caches = {"l1d": sizes[1], "l2": sizes[2], "llc": sizes[max(sizes)]}
    if not (processor := stated.processor(notes)):
        return
    notes.hardware = processor.name
    of_host = tables.for_processor(processor)
    if of_host.name not in (table.name, table.inherits) and _is_of_one_model(of_host):
        notes.warn(
            f"It was recorded with the event table {table.name}, but its host says that it is a "
            f"{of_host.name}. Unless a hypervisor disguises the CPU, record again without "
            f"{argument('cpu')}."
        )


def _siblings(trace: Trace, table: EventTable) -> Siblings:
    """Where SMT changes the formulas and the trace does not show it, notes what is assumed."""
    if not table.smt_quantities:
        return "idle"
    notes, smt = trace.notes, stated.last(trace.notes, "smt")
    of_core, of_thread = (np.nansum(trace.total(key)) for key in (_EITHER_THREAD, "cycles"))
    if smt == "1" and not of_core:
        notes.unavailable[_EITHER_THREAD] = needs_both_threads()
        notes.unavailable[_EITHER_RECOVERS] = needs_both_threads()
        return "counted"
    if smt not in ("0", "1") and not (of_thread and of_core > _SURELY_SMT * of_thread):
        guess = f"SMT is taken to be {'on' if of_core else 'off'}, which the trace does not show"
        notes.assumptions |= dict.fromkeys(_SLOT_EVENTS, guess)
    return "counted" if of_core and smt != "0" else "idle"


def _evident_table(trace: Trace) -> str | None:
    """Grace's, by its events, or else the vendor's, whose codes hold on all of its CPUs."""
    if any(series.key.startswith("cmem_") for series in trace.series):
        return "grace"
    return trace.notes.vendor if trace.notes.tool == "perf stat" else None


def _named(series: Series, table: EventTable) -> Series:
    """A raw code under the table's name for it, if it has one."""
    core_type = dict(series.scope).get("core_type", "")
    hybrid = core_type if core_type.startswith("cpu_") else ""
    name = _RAW.match(series.event) and portable.name_of_raw(table, series.event.lower(), hybrid)
    if not name:
        return series
    pmu = series.event.partition("/")[0] if "/" in series.event else ""
    scope = series.scope + ((("unit", pmu),) if re.search(r"_\d+$", pmu) else ())
    return series._replace(event=name, scope=scope, mode="" if pmu else series.mode)
