"""Other tools' files as traces. A format is a module with `recognises` and `read`."""

from pathlib import Path
from typing import Protocol

import numpy as np

from extractors.base.errors import InputError
from extractors.model.trace import Trace
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import (
    COUNTERS_FILE,
    arm_topdown,
    gbench,
    is_workload,
    likwid,
    models,
    ncu,
    nearest,
    pcm,
    pcm_text,
    perfspect,
    pqos,
    rocprof,
    summaries,
    timeline,
    toplev,
    uprof,
    vendors,
    vtune,
)
from extractors.readers.monitors import amd_metric, exporter, tables
from extractors.readers.perf import delimited, jsonl, metric_only, repairs, text
from extractors.readers.source import MAX_PREAMBLE, TraceFile, opened


class Format(Protocol):
    def recognises(self, head: str) -> bool: ...

    def read(self, source: TraceFile, builder: TraceBuilder) -> None: ...


# The first that recognises a file reads it, so the least distinctive come last.
FORMATS: tuple[Format, ...] = (
    gbench,
    jsonl,
    ncu,
    rocprof,
    exporter,
    amd_metric,
    tables,
    likwid,
    uprof,
    pcm,
    pcm_text,
    pqos,
    summaries,
    perfspect,
    arm_topdown,
    vtune,
    toplev,
    delimited,
    metric_only,
    text,
)


def recognises(head: str) -> bool:
    return any(each.recognises(head) for each in FORMATS)


def read(path: Path | str, cpu: str | None = None) -> Trace:
    with opened(Path(path, COUNTERS_FILE) if is_workload(Path(path)) else path) as source:
        named = vendors.table_named_in(source.head())
        trace = models.for_cpu(read_source(source), cpu, named)
    models.mark_tlb_refills(trace)
    return trace


def read_source(source: TraceFile) -> Trace:
    builder = TraceBuilder(source.name)
    head = source.head()
    _format_of(source).read(source, builder)
    trace = builder.finish()
    if not len(trace) and trace.notes.unavailable:  # its rows were read, and all are left out
        raise InputError(
            f"{source.name}: found no usable reading. {' '.join(trace.notes.warnings)}"
        )
    if np.isnan(trace.values).all() and not trace.notes.unavailable:
        advice = nearest.advice(head, trace.notes.tool)
        raise InputError(f"{source.name}: found no counts. {advice}")
    if trace.notes.tool == "perf stat":
        trace = repairs.repair(trace)
    trace.notes.vendor = trace.notes.vendor or vendors.shown_by(trace) or vendors.named_in(head)
    trace.notes.date = timeline.date_in(head)
    for warning in source.warnings():
        trace.notes.warn(warning)
    return trace


def _without_repeats(head: str) -> str:
    """A long head of one line over and over is then as quick to refuse as that line."""
    return head if len(head) <= 1 << 16 else "\n".join(dict.fromkeys(head.split("\n")))


def _format_of(source: TraceFile) -> Format:
    head = ""
    for head in map(_without_repeats, source.growing_heads()):
        if found := next((each for each in FORMATS if each.recognises(head)), None):
            return found
    if not head.strip():
        raise InputError(f"{source.name}: the file is empty. perf stat needs -o FILE or 2> FILE.")
    where = f" in its first {MAX_PREAMBLE >> 20} MiB" if source.is_longer_than(MAX_PREAMBLE) else ""
    raise InputError(f"{source.name}: found no counts{where}. {nearest.advice(head)}")
