"""Intel PerfSpect's time series of metrics."""

import numpy as np

from extractors.model.trace import Floats, Scope
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, table, timeline
from extractors.readers.samples import Samples, ScopedRows, numbered_scope
from extractors.readers.source import TraceFile

_WORDS = ("cpi", "ipc", "memory bandwidth", "tma_", "tmam_", "pipeline utilization")
_TIMES = ("ts", "timestamp", "time")
_SCOPES = {"skt": "socket", "cpu": "cpu", "cid": "cgroup", "pid": "thread"}  # by a column's key


def _is_header(keys: list[str]) -> bool:
    return any(name in keys for name in _TIMES) and any(map(metrics.is_used, keys))


_TABLE = table.Table(_WORDS, _is_header)
recognises = _TABLE.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    builder.notes.has_counts = False
    scoped = ScopedRows(samples := Samples())
    for rows in _TABLE.rows(source):
        stamps = _stamps(rows)
        rows.keep(is_timed := ~np.isnan(stamps))
        used = {title: n for n, title in enumerate(rows.header.titles) if metrics.is_used(title)}
        scoped.add(stamps[is_timed], _scopes(rows), [*used], rows.numbers([*used.values()]))
    samples.as_intervals(builder)


def _stamps(rows: table.Rows) -> Floats:
    """Seconds, or a clock where a spreadsheet has made them one."""
    if np.isnan(stamps := rows.column(*_TIMES)).all():
        return np.array([timeline.stamp(text) for text in rows.listed(*_TIMES)])
    return stamps


def _scopes(rows: table.Rows) -> list[Scope]:
    codes, distinct = table.coded(zip(*map(rows.listed, _SCOPES), strict=True))
    scopes = [_scope(names) for names in distinct]
    return [scopes[code] for code in codes.tolist()]


def _scope(names: tuple[str, ...]) -> Scope:
    named = ((kind, name) for kind, name in zip(_SCOPES.values(), names, strict=True) if name)
    return sum((numbered_scope(kind, name.removesuffix(".0")) for kind, name in named), ())
