"""AMD uProf's AMDuProfPcm reports: cumulative, with a metric a row, or a time series."""

import math
import re
from collections.abc import Sequence

import numpy as np

from extractors.model.trace import DETAIL, Scope
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, numbers, table
from extractors.readers.samples import Place, Samples
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile

_SIGN = Sign(("amduprofpcm", " metrics"), r'.*AMDuProfPcm|"?(?:CORE|L3|DF) METRICS')
_PROCESSOR = Sign(["processor name"], r'"?Processor Name[^,;\t]*[,;\t]"?([^,;\t"\n]*)')
_INTERVAL = Sign([" interval"], r'"?Sampl\w+ interval[^,;\t]*[,;\t]"?([\d.]+)')
_WORDS = ("metric", "(pti)", "ipc", "total mem", "l3 miss", "retired instr", "_bound", "retiring")
_KINDS = {"package": "socket", "ccd": "die", "ccx": "cache", "core": "cpu"}  # widest first


def _is_header(keys: list[str]) -> bool:
    return keys[:1] == ["metric"] or sum(map(metrics.is_used, keys)) >= 2 - ("timestamp" in keys)


_TABLE = table.Table(_WORDS, _is_header, least_width=1)


def recognises(head: str) -> bool:
    return bool(_SIGN.find(head) and _TABLE.find(head))


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes, head = builder.notes, source.head()
    notes.vendor, notes.has_counts = "amd", False
    if name := _PROCESSOR.find(head):
        notes.hardware = name[1].strip()
    samples, totals = Samples(), dict[tuple[Scope, str], float]()
    for rows in _TABLE.rows(source):
        if rows.header.keys[0] == "metric":
            totals |= _totals(rows)
        else:
            _add_series(rows, samples)
    if samples:
        interval = _INTERVAL.find(head)
        samples.as_intervals(builder, numbers.cell(interval[1]) / 1e3 if interval else math.nan)
        return
    for (place, title), value in zip(_grouped([*totals]), totals.values(), strict=True):
        samples.put(title, value, place)
    samples.as_runs(builder)


def _totals(rows: table.Rows) -> dict[tuple[Scope, str], float]:
    """A cumulative report has a column for each scope."""
    scopes = enumerate(map(_scope, rows.header.titles))
    owners = {column: scope for column, scope in scopes if scope is not None}
    return {
        (scope, title): value
        for title, row in zip(rows.labels(), rows.numbers([*owners]).tolist(), strict=True)
        if metrics.is_used(title)
        for scope, value in zip(owners.values(), row, strict=True)
    }


def _add_series(rows: table.Rows, samples: Samples) -> None:
    """Adds a time series. The row above its titles names a scope over its first column."""
    scope: Scope = ()
    columns, owners = {}, rows.header.above
    for column, title in enumerate(rows.header.titles):
        named = _scope(owners[column]) if column < len(owners) else None
        scope = scope if named is None else named
        if metrics.is_used(title):
            columns[scope, title] = column
    values = rows.numbers([*columns.values()])
    values = values[~np.isnan(values).all(axis=1)]
    indices = samples.extend(np.full(len(values), math.nan))
    samples.put_columns(indices, _grouped([*columns]), values)


def _scope(owner: str) -> Scope | None:
    if part := re.match(r"(package|ccd|ccx|core)(?: \(aggregated\))?[- ](\d+)", owner, re.I):
        kind = _KINDS[part[1].lower()]
        return ((kind, {"socket": "S", "cpu": "CPU"}.get(kind, part[1].upper()) + part[2]),)
    return () if re.fullmatch(r"system(?: \(aggregated\))?", owner, re.I) else None


def _grouped(titles: Sequence[tuple[Scope, str]]) -> list[tuple[Place, str]]:
    """Marks as detail all but the widest scope of each metric, so that it counts once."""

    def rank(scope: Scope) -> int:
        return list(_KINDS.values()).index(scope[0][0]) if scope else -1

    widest = {title: rank(scope) for scope, title in sorted(titles, key=lambda t: -rank(t[0]))}
    return [((scope, DETAIL * (rank(scope) > widest[title])), title) for scope, title in titles]
