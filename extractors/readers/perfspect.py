"""Intel PerfSpect's time series of metrics."""

import math

from extractors.readers import metrics, table
from extractors.readers.samples import Samples
from extractors.readers.source import Source
from extractors.readers.table import Sheet
from extractors.trace_builder import TraceBuilder

_CLUE = r"\b(?:metric_)?(?:CPI|IPC)\b|memory bandwidth|TMA_"
_SCOPES = (
    ("skt", "socket", "S"),
    ("cpu", "cpu", "CPU"),
    ("cid", "cgroup", ""),
    ("pid", "thread", ""),
)


def _is_header(keys: list[str]) -> bool:
    return keys[:1] in (["ts"], ["time"], ["timestamp"]) and any(map(metrics.is_used, keys))


def recognises(head: str) -> bool:
    return bool(table.sniff(head, _CLUE, _is_header))


def read(source: Source, builder: TraceBuilder) -> None:
    builder.notes.tool, builder.notes.has_counts = "PerfSpect", False
    found, samples = Sheet(source, _CLUE, _is_header), Samples()
    for row in found.rows():
        if math.isnan(stamp := found.number(row[0])):
            found.skip(row)
            continue
        named = dict(zip(table.keys(found.header), row, strict=False))
        scope = tuple(
            (kind, prefix + named[key]) for key, kind, prefix in _SCOPES if named.get(key)
        )
        titled = zip(found.header, row, strict=False)
        samples.add(
            stamp, {t: found.number(cell) for t, cell in titled if metrics.is_used(t)}, scope
        )
    samples.into(builder)
