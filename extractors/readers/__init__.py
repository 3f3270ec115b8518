"""Other tools' files as traces. A format is a module with `recognises` and `read`."""

from pathlib import Path
from typing import Protocol

import numpy as np

from extractors.errors import InputError
from extractors.readers import (
    gbench,
    likwid,
    models,
    ncu,
    pcm,
    perfspect,
    rocprof,
    summaries,
    toplev,
    uprof,
    vendors,
)
from extractors.readers.perf import delimited, jsonl, repairs, text
from extractors.readers.source import MAX_PREAMBLE, Source, opened
from extractors.trace import Trace
from extractors.trace_builder import TraceBuilder


class Format(Protocol):
    def recognises(self, head: str) -> bool: ...

    def read(self, source: Source, builder: TraceBuilder) -> None: ...


# The first that recognises a file reads it, so the least distinctive come last.
FORMATS: tuple[Format, ...] = (
    gbench,
    jsonl,
    ncu,
    rocprof,
    likwid,
    uprof,
    pcm,
    summaries,
    perfspect,
    toplev,
    delimited,
    text,
)
_KNOWN = (
    "perf stat, PerfSpect, PCM, likwid-perfctr, toplev, uProf, DCPerf's perfutils, Nsight Compute, "
    "Omniperf, rocprof and Google Benchmark"
)


def is_workload(folder: Path) -> bool:
    """Whether it is one of Omniperf's."""
    return (folder / rocprof.COUNTERS_FILE).is_file()


def recognises(head: str) -> bool:
    return any(each.recognises(head) for each in FORMATS)


def read(path: Path | str, cpu: str | None = None) -> Trace:
    with opened(Path(path, rocprof.COUNTERS_FILE) if is_workload(Path(path)) else path) as source:
        return models.for_cpu(read_source(source), cpu)


def read_source(source: Source) -> Trace:
    builder = TraceBuilder(source.name)
    named_vendor = vendors.named_in(source.head())
    _format_of(source).read(source, builder)
    if builder.is_empty:
        raise InputError(f"{source.name}: holds no counts. Check that the recording finished.")
    trace = builder.finish()
    if np.isnan(trace.values).all() and not trace.notes.unavailable:
        raise InputError(f"{source.name}: holds no numbers. Check that the recording finished.")
    if trace.notes.tool == "perf stat":
        trace = repairs.repair(trace)
    trace.notes.vendor = trace.notes.vendor or vendors.shown_by(trace) or named_vendor
    if warning := source.skipped_warning():
        trace.notes.warn(warning)
    return trace


def _format_of(source: Source) -> Format:
    head = ""
    for head in source.growing_heads():
        if found := next((each for each in FORMATS if each.recognises(head)), None):
            return found
    if not head.strip():
        raise InputError(f"{source.name}: the file is empty. perf stat needs -o FILE or 2> FILE.")
    where = f" in its first {MAX_PREAMBLE >> 20} MiB" if len(head) > MAX_PREAMBLE // 2 else ""
    raise InputError(
        f"{source.name}: found no counts{where}. perfprint reads {_KNOWN}. "
        "If a spreadsheet rewrote its numbers or columns, give the tool's own file."
    )
