"""Applies what is known of a trace's CPU: its raw event codes, and its own formulas."""

import re
from dataclasses import replace

from extractors.counters import portable, tables
from extractors.counters.tables import EventTable
from extractors.trace import Series, Trace

_RAW = re.compile(r"r(0x)?[\da-fA-F]+$|.*(event|config)=")
_CODED = re.compile(f"{_RAW.pattern}|{portable.MARKER}")


def for_cpu(trace: Trace, cpu: str | None, named: str | None = None) -> Trace:
    """`cpu` is a vendor or an event table, and `named` the table of a CPU that the file names.

    A perf line that perfprint wrote names its own.
    """
    named = named if trace.notes.has_counts else None
    if not (cpu or named or any(map(_CODED.match, {each.event for each in trace.series}))):
        return trace  # reading the tables takes longer than reading most traces
    markers = [each.event for each in trace.series if each.event.startswith(portable.MARKER)]
    marked = markers[0].removeprefix(portable.MARKER) if markers else None
    if cpu:
        tables.named(cpu)  # a misspelt name is refused even where the trace knows better
    if marked and marked not in tables.all_tables():
        trace.notes.warn(f"It was recorded with the event table {marked}, which is not here.")
        marked = None
    if not (name := marked or cpu or named or _evident_table(trace)):
        return _with_raw_codes_noted(trace)
    table, notes = tables.named(name), trace.notes
    if notes.vendor and table.vendor and notes.vendor != table.vendor and not marked:
        notes.warn(
            f"The trace looks like {notes.vendor}'s, and is read as {table.vendor}'s, as asked."
        )
    notes.vendor = table.vendor or notes.vendor
    notes.hardware = notes.hardware or (table.name if table.inherits not in ("", "generic") else "")
    trace = replace(trace, series=[_named(series, table) for series in trace.series])
    has_any_thread = any(
        series.key.endswith("_any") and "clk" in series.key for series in trace.series
    )
    notes.quantities = table.quantities | (table.smt_quantities if has_any_thread else {})
    kept = [n for n, each in enumerate(trace.series) if each.event not in markers]
    return _with_raw_codes_noted(trace.columns(kept) if markers else trace)


def _evident_table(trace: Trace) -> str | None:
    """Architectural codes mean the same on all of a vendor's CPUs."""
    if any(series.key.startswith("cmem_") for series in trace.series):
        return "grace"
    return trace.notes.vendor if trace.notes.tool == "perf stat" else None


def _with_raw_codes_noted(trace: Trace) -> Trace:
    raw = [
        each.event
        for each in trace.series
        if _RAW.match(each.event) and "software/" not in each.event
    ]
    trace.notes.unread_events = list(dict.fromkeys(raw))
    return trace


def _named(series: Series, table: EventTable) -> Series:
    if not _RAW.match(series.event):
        return series
    core_type = dict(series.scope).get("core_type", "")
    is_hybrid = core_type.startswith("cpu_")
    if not (name := portable.name_of_raw(table, series.event, core_type if is_hybrid else "")):
        return series
    pmu = series.event.partition("/")[0] if "/" in series.event else ""
    instance = (
        (("unit", pmu),) if pmu[-1:].isdigit() and pmu.rstrip("0123456789")[-1] == "_" else ()
    )
    return series._replace(
        event=name, scope=series.scope + instance, mode="" if pmu else series.mode
    )
