"""pqos's monitoring, as text or CSV: a row for each core or process, in each sample."""

import math
import re
from collections.abc import Callable

import numpy as np

from extractors.readers import numbers, table, timeline
from extractors.readers.samples import Samples, ScopedRows
from extractors.readers.source import Source, first_line
from extractors.trace_builder import TraceBuilder

_CLUES = ("misses", "mbl[")
_TEXT_HEADER = re.compile(
    r" *(?:PID +)?(?:CORE|PID|SOCKET) +(?:RMID +)?(?:IPC|LLC\[|MB[LT]\[)", re.I
)
_FIGURES = {"ipc": "IPC", "mbl_mb_s": "MBL", "mbr_mb_s": "MBR"}
_OWNERS = {"pid": ("thread", ""), "core": ("cpu", "CPU"), "socket": ("socket", "S")}
_CELLS_AT_ONCE = 200_000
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
    is_text = any(first_line(head, _CLUES, _TEXT_HEADER) for head in source.growing_heads())
    (_read_text if is_text else _read_csv)(source, ScopedRows(samples))
    samples.into(builder)


def _add(into: ScopedRows, keys: list[str], column: Callable[[int], list[str]]) -> None:
    """`column` gives the texts under a key."""
    owner = next(key for key in _OWNERS if key in keys)
    kind, prefix = _OWNERS[owner]
    times, names = column(keys.index("time")), column(keys.index(owner))
    stamps = {text: timeline.stamp(text) for text in set(times)}
    scopes = {name: ((kind, prefix + name),) for name in set(names)}
    used = {_FIGURES[key]: column(n) for n, key in enumerate(keys) if key in _FIGURES}
    known = {text: numbers.cell(text, "," in text) for text in set().union(*used.values())}
    values = np.array([[known[text] for text in texts] for texts in used.values()])
    values = values.reshape(len(used), len(times)).T
    values[~(values > 0).any(axis=1)] = math.nan  # its first sample is all zeros
    into.add(np.array([stamps[t] for t in times]), [scopes[n] for n in names], [*used], values)


def _read_csv(source: Source, into: ScopedRows) -> None:
    for rows in table.rows(source, _CLUES, _is_header):
        _add(into, rows.header.keys, rows.listed)
        if source.ends_mid_line:
            source.doubt_last_number(rows.listed(len(rows.header.keys) - 1)[-1])


def _read_text(source: Source, into: ScopedRows) -> None:
    """Its rows are those of the CSV, with the time above them."""
    titles, cells, time = list[str](), list[str](), ""

    def add_rows() -> None:
        if cells:
            _add(into, table.keys([*titles, "time"]), lambda n: cells[n :: len(titles) + 1])
        cells.clear()

    for line in source.lines():
        row = line.split()
        if row and len(row) == len(titles) and row[0][0].isdigit():
            if source.ends_mid_line:
                source.doubt_last_number(row[-1])
            cells += row
            cells.append(time)
        elif row and row[0].upper() == "TIME":
            time = " ".join(row[1:])
        elif not _TEXT_HEADER.match(line):
            source.skip(line)
        elif row != titles or len(cells) > _CELLS_AT_ONCE:
            add_rows()
            titles = row
    add_rows()
