"""AMD uProf's AMDuProfPcm reports: cumulative, with a metric a row, or a time series."""

import math
import re
from collections import defaultdict

from extractors.readers import metrics, table
from extractors.readers.samples import Samples
from extractors.readers.source import Source
from extractors.readers.table import Sheet
from extractors.trace import DETAIL, Scope
from extractors.trace_builder import TraceBuilder

_SIGN = re.compile(r"AMDuProfPcm|^\"?(?:CORE|L3|DF) METRICS", re.M | re.I)
_CLUE = r"\bMetric\b|\(pti\)|\bIPC\b|Total Mem|L3 Miss|Retired Instr"
_KINDS = {"package": "socket", "ccd": "die", "ccx": "cache", "core": "cpu"}  # widest first

Places = dict[Scope, dict[str, float]]


def _is_header(keys: list[str]) -> bool:
    return keys[:1] == ["metric"] or sum(map(metrics.is_used, keys)) >= 2 - ("timestamp" in keys)


def recognises(head: str) -> bool:
    return bool(_SIGN.search(head) and table.sniff(head, _CLUE, _is_header))


def read(source: Source, builder: TraceBuilder) -> None:
    notes = builder.notes
    notes.tool, notes.vendor, notes.has_counts = "AMD uProf", "amd", False
    found, samples = Sheet(source, _CLUE, _is_header), Samples()
    totals: Places = defaultdict(dict)
    owners: list[str] = []
    titles: list[str] = []
    interval = math.nan
    for row in found.all_rows():
        first = metrics.key(row[0]) if row else ""
        if first == "processor_name" and row[1:]:
            notes.hardware = row[1]
        elif first.startswith(("sample_interval", "sampling_interval")) and row[1:]:
            interval = found.number(row[1]) / 1e3
        elif any(_scope(cell) is not None for cell in row):
            owners, titles = row, []
        elif row and _is_header(table.keys(row)):
            titles = row
        elif titles and len(row) >= len(titles) - 1 and any(cell[:1].isdigit() for cell in row):
            samples.begin(len(samples.stamps) * interval)
            for (scope, group), values in _grouped(_by_owner(owners, titles, row, found)).items():
                samples.put(values, scope, group)
        elif owners and row and metrics.is_used(row[0]):
            for owner, cell in zip(owners[1:], row[1:], strict=False):
                if (place := _scope(owner)) is not None:
                    totals[place][row[0]] = found.number(cell)
    if samples.stamps:
        samples.into(builder)
        return
    notes.time_is_nominal = True
    builder.begin("run1", 0, 1)
    for (scope, group), values in _grouped(totals).items():
        metrics.add(builder, values, 1, scope, group)


def _scope(owner: str) -> Scope | None:
    if part := re.match(r"(package|ccd|ccx|core)(?: \(aggregated\))?[- ](\d+)", owner, re.I):
        kind = _KINDS[part[1].lower()]
        return ((kind, {"socket": "S", "cpu": "CPU"}.get(kind, part[1].upper()) + part[2]),)
    return () if re.fullmatch(r"system(?: \(aggregated\))?", owner, re.I) else None


def _by_owner(owners: list[str], titles: list[str], row: list[str], found: Sheet) -> Places:
    places: Places = defaultdict(dict)
    scope: Scope = ()
    for column, (title, cell) in enumerate(zip(titles, row, strict=False)):
        named = _scope(owners[column]) if column < len(owners) else None
        scope = scope if named is None else named
        if metrics.is_used(title):
            places[scope][title] = found.number(cell)
    return places


def _grouped(places: Places) -> dict[tuple[Scope, int], dict[str, float]]:
    """Each metric counts once, at the widest scope that has it. The rest is detail."""

    def width(scope: Scope) -> int:
        return list(_KINDS.values()).index(scope[0][0]) if scope else -1

    found: dict[tuple[Scope, int], dict[str, float]] = {}
    for scope, values in places.items():
        wider = {
            title for other in places if width(other) < width(scope) for title in places[other]
        }
        if own := {title: value for title, value in values.items() if title not in wider}:
            found[scope, 0] = own
        if wider & values.keys():
            found[scope, DETAIL] = {title: values[title] for title in values if title in wider}
    return found
