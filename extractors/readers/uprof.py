"""AMD uProf's AMDuProfPcm reports: cumulative, with a metric a row, or a time series."""

import math
import re
from collections.abc import Sequence

import numpy as np

from extractors.model.trace import DETAIL, Scope
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, numbers, table
from extractors.readers.samples import Place, Samples
from extractors.readers.source import TraceFile, first_line

_SIGN = re.compile(r".*AMDuProfPcm|\"?(?:CORE|L3|DF) METRICS", re.I)
_PROCESSOR = re.compile(r'"?Processor Name[^,;\t]*[,;\t]"?([^,;\t"\n]*)', re.I)
_INTERVAL = re.compile(r'"?Sampl\w+ interval[^,;\t]*[,;\t]"?([\d.]+)', re.I)
_CLUES = ("metric", "(pti)", "ipc", "total mem", "l3 miss", "retired instr", "_bound", "retiring")
_KINDS = {"package": "socket", "ccd": "die", "ccx": "cache", "core": "cpu"}  # widest first


def _is_header(keys: list[str]) -> bool:
    return keys[:1] == ["metric"] or sum(map(metrics.is_used, keys)) >= 2 - ("timestamp" in keys)


def recognises(head: str) -> bool:
    is_signed = first_line(head, ("amduprofpcm", " metrics"), _SIGN)
    return bool(is_signed and table.sniff(head, _CLUES, _is_header))


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes, head = builder.notes, source.head()
    notes.tool, notes.vendor, notes.has_counts = "AMD uProf", "amd", False
    if name := first_line(head, ("processor name",), _PROCESSOR):
        notes.hardware = name[1].strip()
    samples, totals = Samples(), dict[tuple[Scope, str], float]()
    for rows in table.rows(source, _CLUES, _is_header, least=1):
        if rows.header.keys[0] == "metric":
            totals |= _totals(rows)
        else:
            _add_series(rows, samples)
    if samples:
        interval = first_line(head, (" interval",), _INTERVAL)
        samples.into(builder, numbers.cell(interval[1]) / 1e3 if interval else math.nan)
        return
    for (place, title), value in zip(_grouped([*totals]), totals.values(), strict=True):
        samples.put(title, value, place)
    samples.as_runs(builder)


def _totals(rows: table.Rows) -> dict[tuple[Scope, str], float]:
    owners = {n: own for n, t in enumerate(rows.header.titles) if (own := _scope(t)) is not None}
    return {
        (scope, title): value
        for title, row in zip(rows.listed(0), rows.numbers([*owners]).tolist(), strict=True)
        if metrics.is_used(title)
        for scope, value in zip(owners.values(), row, strict=True)
    }


def _add_series(rows: table.Rows, into: Samples) -> None:
    """The row above the titles names a scope over the first of its columns."""
    scope: Scope = ()
    columns, owners = {}, rows.header.above
    for column, title in enumerate(rows.header.titles):
        named = _scope(owners[column]) if column < len(owners) else None
        scope = scope if named is None else named
        if metrics.is_used(title):
            columns[scope, title] = column
    values = rows.numbers([*columns.values()])
    values = values[~np.isnan(values).all(axis=1)]
    into.put_columns(into.extend(np.full(len(values), math.nan)), _grouped([*columns]), values)


def _scope(owner: str) -> Scope | None:
    if part := re.match(r"(package|ccd|ccx|core)(?: \(aggregated\))?[- ](\d+)", owner, re.I):
        kind = _KINDS[part[1].lower()]
        return ((kind, {"socket": "S", "cpu": "CPU"}.get(kind, part[1].upper()) + part[2]),)
    return () if re.fullmatch(r"system(?: \(aggregated\))?", owner, re.I) else None


def _grouped(titles: Sequence[tuple[Scope, str]]) -> list[tuple[Place, str]]:
    """Each metric counts once, at the widest scope that has it. The rest is detail."""

    def rank(scope: Scope) -> int:
        return list(_KINDS.values()).index(scope[0][0]) if scope else -1

    widest = {title: rank(scope) for scope, title in sorted(titles, key=lambda t: -rank(t[0]))}
    return [((scope, DETAIL * (rank(scope) > widest[title])), title) for scope, title in titles]
