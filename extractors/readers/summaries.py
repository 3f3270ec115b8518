"""Tables of each metric's mean: PerfSpect's summary, and that of DCPerf's perfutils."""

from extractors.readers import metrics, table
from extractors.readers.source import Source
from extractors.readers.table import Sheet
from extractors.trace_builder import TraceBuilder

_CLUE = r"\bmean\b"


def _is_header(keys: list[str]) -> bool:
    return keys[:1] in (["metric"], ["metrics"]) and "mean" in keys


def recognises(head: str) -> bool:
    return bool(table.sniff(head, _CLUE, _is_header))


def read(source: Source, builder: TraceBuilder) -> None:
    found = Sheet(source, _CLUE, _is_header)
    tables: list[dict[str, float]] = []
    for row in found.rows():
        if metrics.is_used(row[0]):
            tables += [{}] if not tables or row[0] in tables[-1] else []
            tables[-1][row[0]] = found.number(row[found.column("mean") or 1])
    notes = builder.notes
    notes.tool = "DCPerf perfutils" if found.column("p95") else "PerfSpect"
    notes.has_counts, notes.time_is_nominal = False, True
    notes.warn("A summary holds unweighted means of intervals. The time series gives exact ratios.")
    for number, means in enumerate(tables, 1):
        builder.begin(f"run{number}", 0, 1)
        metrics.add(builder, means, 1)
