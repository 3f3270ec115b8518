"""pqos's monitoring, as text or CSV: a row for each core or process, in each sample."""

import math
import re

import numpy as np

from extractors.readers import numbers, table, timeline
from extractors.readers.samples import Samples, ScopedRows
from extractors.readers.source import Source, first_line
from extractors.trace import Scope
from extractors.trace_builder import TraceBuilder

_CLUES = ("misses", "mbl[")
_TEXT_HEADER = re.compile(r" *(?:PID +)?(?:CORE|PID|SOCKET) +(?:RMID +)?(?:IPC|LLC\[|MB[LT]\[)")
_FIGURES = {"ipc": "IPC", "mbl_mb_s": "MBL", "mbr_mb_s": "MBR"}
_PAST_THE_L3 = (
    "pqos's MBL and MBR are the traffic past these cores' L3, which is taken to be DRAM's"
)


def _is_header(keys: list[str]) -> bool:
    is_sample = "time" in keys and bool({"core", "pid"} & {*keys})
    return is_sample and bool({"llc_misses", "mbl_mb_s"} & {*keys})


def recognises(head: str) -> bool:
    return bool(first_line(head, _CLUES, _TEXT_HEADER) or table.sniff(head, _CLUES, _is_header))


def read(source: Source, builder: TraceBuilder) -> None:
    notes, samples = builder.notes, Samples()
    notes.tool, notes.has_counts = "pqos", False
    notes.doubts["memory_total_bytes"] = _PAST_THE_L3
    if any(first_line(head, _CLUES, _TEXT_HEADER) for head in source.growing_heads()):
        _read_text(source, samples)
    else:
        _read_csv(source, ScopedRows(samples))
    samples.into(builder)


def _scope(key: str, name: str) -> Scope:
    return (("thread", name),) if key == "pid" else (("cpu", f"CPU{name}"),)


def _read_csv(source: Source, into: ScopedRows) -> None:
    for rows in table.rows(source, _CLUES, _is_header):
        header = rows.header
        codes, times = rows.texts(header.column("time"))
        owner = header.column("pid", "core") or 0
        scopes = [_scope(header.keys[owner], name) for name in rows.listed(owner)]
        used = {_FIGURES[key]: n for n, key in enumerate(header.keys) if key in _FIGURES}
        values = rows.numbers([*used.values()])
        values[~(values > 0).any(axis=1)] = math.nan  # its first sample is all zeros
        into.add(np.array([*map(timeline.stamp, times)])[codes], scopes, [*used], values)


def _read_text(source: Source, samples: Samples) -> None:
    keys: list[str] = []
    used: list[tuple[int, str]] = []
    for line in source.lines():
        cells = line.split()
        if keys and len(cells) == len(keys) and cells[0][0].isdigit():
            if source.ends_mid_line:
                source.doubt_last_number(cells[-1])
            values = [numbers.cell(cells[column]) for column, _ in used]
            place = _scope(keys[0], cells[0]), 0
            for (_, title), value in zip(used, values, strict=True):
                samples.put(title, value if any(values) else math.nan, place)
        elif cells[:1] == ["TIME"]:
            samples.begin(timeline.stamp(" ".join(cells[1:])))
        elif _TEXT_HEADER.match(line):
            keys = table.keys(cells)
            used = [(n, _FIGURES[key]) for n, key in enumerate(keys) if key in _FIGURES]
        else:
            source.skip(line)
