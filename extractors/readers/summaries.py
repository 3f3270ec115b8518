"""Tables of each metric's mean: PerfSpect's summary, and that of DCPerf's perfutils."""

from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, table
from extractors.readers.samples import Samples
from extractors.readers.source import TraceFile

_NAMES, _MEANS = ("metric", "metrics"), ("mean", "avg")


def _is_header(keys: list[str]) -> bool:
    return all(any(name in keys for name in names) for names in (_NAMES, _MEANS))


def recognises(head: str) -> bool:
    return bool(table.sniff(head, _MEANS, _is_header))


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes, samples = builder.notes, Samples()
    for rows in table.rows(source, _MEANS, _is_header):
        header = rows.header
        notes.tool = "DCPerf perfutils" if {"mean", "p95"} <= {*header.keys} else "PerfSpect"
        means = rows.numbers([header.column(*_MEANS) or 0])[:, 0].tolist()
        for title, mean in zip(rows.listed(header.column(*_NAMES)), means, strict=True):
            if metrics.is_used(title):
                samples.put(title, mean)
    notes.has_counts = False
    notes.warn("A summary holds unweighted means of intervals. The time series gives exact ratios.")
    samples.as_runs(builder)
