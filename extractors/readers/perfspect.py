"""Intel PerfSpect's time series of metrics."""

import numpy as np

from extractors.model.trace import Floats, Scope
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, table, timeline
from extractors.readers.samples import Samples, ScopedRows
from extractors.readers.source import TraceFile

_CLUES = ("cpi", "ipc", "memory bandwidth", "tma_", "tmam_", "pipeline utilization")
_TIMES = ("ts", "timestamp", "time")
_SCOPES = (
    ("skt", "socket", "S"),
    ("cpu", "cpu", "CPU"),
    ("cid", "cgroup", ""),
    ("pid", "thread", ""),
)


def _is_header(keys: list[str]) -> bool:
    return any(name in keys for name in _TIMES) and any(map(metrics.is_used, keys))


def recognises(head: str) -> bool:
    return bool(table.sniff(head, _CLUES, _is_header))


def read(source: TraceFile, builder: TraceBuilder) -> None:
    builder.notes.tool, builder.notes.has_counts = "PerfSpect", False
    scoped = ScopedRows(samples := Samples())
    for rows in table.rows(source, _CLUES, _is_header):
        stamps = _stamps(rows)
        rows.keep(is_timed := ~np.isnan(stamps))
        used = {title: n for n, title in enumerate(rows.header.titles) if metrics.is_used(title)}
        scoped.add(stamps[is_timed], _scopes(rows), [*used], rows.numbers([*used.values()]))
    samples.into(builder)


def _stamps(rows: table.Rows) -> Floats:
    """Seconds, or a clock where a spreadsheet has made them one."""
    column = rows.header.column(*_TIMES) or 0
    if np.isnan(stamps := rows.numbers([column])[:, 0]).all():
        return np.array([timeline.stamp(text) for text in rows.listed(column)])
    return stamps


def _scopes(rows: table.Rows) -> list[Scope]:
    names = list(zip(*(rows.listed(rows.header.column(key)) for key, *_ in _SCOPES), strict=True))
    scopes = {
        own: tuple(
            (kind, prefix + name.removesuffix(".0"))
            for name, (_, kind, prefix) in zip(own, _SCOPES, strict=True)
            if name
        )
        for own in set(names)
    }
    return [scopes[own] for own in names]
