"""Intel PCM and pcm-memory. The first header row names a scope, and the second a metric.

System, socket and core columns all cover the same work. The system's give the fingerprint.
"""

import datetime
import math
import re
from collections import defaultdict

from extractors.readers import metrics, table
from extractors.readers.samples import Samples
from extractors.readers.source import Source
from extractors.readers.table import Sheet
from extractors.trace import DETAIL, Scope
from extractors.trace_builder import TraceBuilder

_CLUE = r"\bEXEC\b|Mem Read|\bCh0Read|\bRead[,;\t]"
_MEMORY_TITLES = {
    **dict.fromkeys(("read", "dramread", "dram_read_mb_s", "mem_read_mb_s"), "Mem Read (MB/s)"),
    **dict.fromkeys(
        ("write", "dramwrite", "dram_write_mb_s", "mem_write_mb_s"), "Mem Write (MB/s)"
    ),
}


def _is_header(keys: list[str]) -> bool:
    return {"exec", "ipc"} <= {*keys} or bool({"mem_read_mb_s", "dram_read_mb_s"} & {*keys})


def recognises(head: str) -> bool:
    return bool(table.sniff(head, _CLUE, _is_header))


def read(source: Source, builder: TraceBuilder) -> None:
    builder.notes.tool, builder.notes.covers = "PCM", "system"
    found, samples = Sheet(source, _CLUE, _is_header), Samples()
    header, columns = None, {}
    for row in found.rows():
        if header is not found.header:
            header, columns = found.header, _columns(found)
        rows = {
            place: {title: found.number(row[column]) for title, column in titled.items()}
            for place, titled in columns.items()
        }
        if not any(value == value for each in rows.values() for value in each.values()):
            if row != found.above:
                found.skip(row)
            continue
        stamp = _seconds(row) if found.column("time") is not None else math.nan
        samples.begin(stamp)
        for (scope, group), values in rows.items():
            samples.put(values, scope, group)
    has_rates = found.column("exec") is None
    builder.notes.has_counts = not has_rates
    samples.into(builder, has_rates)


def _columns(found: Sheet) -> dict[tuple[Scope, int], dict[str, int]]:
    is_memory = found.column("exec") is None
    by_scope: dict[Scope, dict[str, int]] = defaultdict(dict)
    owner = ""
    for column, title in enumerate(found.header):
        # Older versions name a scope only above its first column.
        owner = (found.above[column] if column < len(found.above) else "") or owner
        name = _MEMORY_TITLES.get(metrics.key(title), "") if is_memory else title
        if metrics.is_used(name) and (scope := _scope(owner)) is not None:
            by_scope[scope].setdefault(name, column)  # DRAM's own columns come before the totals
    if not by_scope:
        raise found.source.error("PCM's first header row, which names the scopes, is missing")
    whole = min(by_scope, key=lambda scope: (bool(scope), "cpu" in dict(scope)))
    kinds = [kind for kind, _ in whole]
    return {
        (scope, 0 if [kind for kind, _ in scope] == kinds else DETAIL): titled
        for scope, titled in by_scope.items()
    }


def _scope(owner: str) -> Scope | None:
    if socket := re.fullmatch(r"(?:socket|skt) ?(\d+)", owner, re.I):
        return (("socket", f"S{socket[1]}"),)
    if core := re.match(r"core ?(\d+)", owner, re.I):
        return (("cpu", f"CPU{core[1]}"),)
    return () if owner.lower() == "system" else None


def _seconds(row: list[str]) -> float:
    clock = re.fullmatch(r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)", row[1])
    if not clock:
        return math.nan
    try:
        day = datetime.date.fromisoformat(row[0]).toordinal()
    except ValueError:
        day = 0  # a spreadsheet's local form; midnight then starts a new run
    return ((day * 24 + int(clock[1])) * 60 + int(clock[2])) * 60 + float(
        clock[3].replace(",", ".")
    )
