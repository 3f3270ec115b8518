"""Intel PCM and pcm-memory. The first header row names a scope, and the second a metric.

System, socket and core columns all cover the same work. The system's give the fingerprint.
"""

import re
from collections import defaultdict

import numpy as np

from extractors.model.trace import DETAIL, Floats, Scope
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, table, timeline
from extractors.readers.samples import Place, Samples, numbered_scope
from extractors.readers.source import TraceFile

# By the keys that pcm-memory's versions use, the title in metrics.yaml.
_MEMORY_TITLES = {
    key: f"Mem {way.title()} (MB/s)"
    for way in ("read", "write")
    for key in (way, f"dram{way}", f"dram_{way}_mb_s", f"mem_{way}_mb_s")
}


def _is_header(keys: list[str]) -> bool:
    return _is_of_cores(keys) or bool({"mem_read_mb_s", "dram_read_mb_s"} & {*keys})


def _is_of_cores(keys: list[str]) -> bool:
    return "ipc" in keys and ("exec" in keys or {"util", "l2miss"} <= {*keys})


_TABLE = table.Table(("ipc", "mem read", "dram read"), _is_header)
recognises = _TABLE.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    builder.notes.covers = "system"
    samples, header, columns = Samples(), None, {}
    for rows in _TABLE.rows(source):
        if header is not rows.header:
            header, columns = rows.header, _columns(rows)
            builder.notes.has_counts = _is_of_cores(header.keys)
        values = rows.numbers([*columns.values()])
        is_sample = ~np.isnan(values).all(axis=1)
        is_owners = np.array(rows.labels()) == header.above[0]  # of a header that comes again
        rows.skip(~is_sample & ~is_owners)
        samples.put_columns(samples.extend(_stamps(rows)[is_sample]), [*columns], values[is_sample])
    samples.as_intervals(builder)


def _columns(rows: table.Rows) -> dict[tuple[Place, str], int]:
    """The columns to read, by place and title. All but the widest kind of scope are detail."""
    header = rows.header
    is_memory = not _is_of_cores(header.keys)
    by_scope: dict[Scope, dict[str, int]] = defaultdict(dict)
    owner = ""
    for column, title in enumerate(header.titles):
        # Older versions name a scope only above its first column.
        owner = (header.above[column] if column < len(header.above) else "") or owner
        name = _MEMORY_TITLES.get(metrics.key(title), "") if is_memory else title
        if metrics.is_used(name) and (scope := _scope(owner)) is not None:
            by_scope[scope].setdefault(name, column)  # DRAM's own columns come before the totals
    if not by_scope:
        raise rows.error("PCM's first header row, which names the scopes, is missing")
    whole = min(by_scope, key=lambda scope: (bool(scope), "cpu" in dict(scope)))
    kinds = [kind for kind, _ in whole]
    return {
        ((scope, 0 if [kind for kind, _ in scope] == kinds else DETAIL), title): column
        for scope, titled in by_scope.items()
        for title, column in titled.items()
    }


def _scope(owner: str) -> Scope | None:
    if socket := re.fullmatch(r"(?:socket|skt) ?(\d+)", owner, re.I):
        return numbered_scope("socket", socket[1])
    if core := re.match(r"core ?(\d+)", owner, re.I):
        return numbered_scope("cpu", core[1])
    return () if owner.lower() == "system" else None


def _stamps(rows: table.Rows) -> Floats:
    clocks = zip(rows.listed("date"), rows.listed("time"), strict=True)
    return np.array([timeline.stamp(f"{date} {time}") for date, time in clocks])
