"""Tables of each metric's mean: PerfSpect's summary, and that of DCPerf's perfutils."""

from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, table
from extractors.readers.samples import Samples
from extractors.readers.source import TraceFile

_NAMES, _MEANS = ("metric", "metrics"), ("mean", "avg")


def _is_header(keys: list[str]) -> bool:
    return all(any(name in keys for name in names) for names in (_NAMES, _MEANS))


_TABLE = table.Table(_MEANS, _is_header)
recognises = _TABLE.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes, samples = builder.notes, Samples()
    for rows in _TABLE.rows(source):
        notes.tool = "DCPerf perfutils" if {"mean", "p95"} <= {*rows.header.keys} else "PerfSpect"
        for title, mean in zip(rows.listed(*_NAMES), rows.column(*_MEANS).tolist(), strict=True):
            if metrics.is_used(title):
                samples.put(title, mean)
    notes.has_counts = False
    notes.warn("A summary holds unweighted means of intervals. The time series gives exact ratios.")
    samples.as_runs(builder)
