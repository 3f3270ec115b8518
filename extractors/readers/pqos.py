"""pqos's monitoring, as text or CSV: a row for each core or process, in each sample."""

import math
import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from extractors.model.trace import Floats
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import numbers, table, timeline
from extractors.readers.samples import Samples, ScopedRows
from extractors.readers.source import TraceFile, first_line

_CLUES = ("misses", "mbl[", "mbr[", "mbt[")
_TEXT_HEADER = re.compile(
    r" *(?:PID +)?(?:CORE|PID|SOCKET) +(?:RMID +)?(?:IPC|LLC\[|MB[LRT]\[)", re.I
)
_BANDWIDTHS = {"mbl_mb_s": "MBL", "mbr_mb_s": "MBR", "mbt_mb_s": "MBT"}
_FIGURES = {"ipc": "IPC", **_BANDWIDTHS}
_MISSES = ("misses", "llc_misses")
# So many misses move 64 MB, which no working bandwidth counter rounds to zero.
_MANY_MISSES = 1e6
_NEGLIGIBLE_SHARE = 0.02
_OWNERS = {"pid": ("thread", ""), "core": ("cpu", "CPU"), "socket": ("socket", "S")}
_CELLS_AT_ONCE = 200_000
_PAST_THE_L3 = "pqos's bandwidth is the traffic past these cores' L3, which is taken to be DRAM's"


def _is_header(keys: list[str]) -> bool:
    is_sample = "time" in keys and bool({"core", "pid"} & {*keys})
    return is_sample and bool({"llc_misses", *_BANDWIDTHS} & {*keys})


def recognises(head: str) -> bool:
    return bool(first_line(head, _CLUES, _TEXT_HEADER) or table.sniff(head, _CLUES, _is_header))


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes, readings = builder.notes, _Readings()
    notes.tool, notes.has_counts = "pqos", False
    notes.doubts["memory_total_bytes"] = _PAST_THE_L3
    is_text = any(first_line(head, _CLUES, _TEXT_HEADER) for head in source.growing_heads())
    (_read_text if is_text else _read_csv)(source, readings)
    if readings.is_bandwidth_dead():
        why = "pqos's bandwidth is zero throughout on some or all cores, so it is not being counted"
        readings.samples.drop(_BANDWIDTHS.values())
        notes.unavailable["memory_total_bytes"] = why
        notes.warn(f"Left out the DRAM traffic: {why}.")
    readings.samples.into(builder)


class _Readings:
    """The samples, and totals by core or process that show whether the bandwidth is counted."""

    def __init__(self) -> None:
        self.samples = Samples()
        self._rows = ScopedRows(self.samples)
        self._misses: dict[str, float] = defaultdict(float)
        self._bandwidth: dict[str, float] = defaultdict(float)

    def add(self, keys: list[str], column: Callable[[int], list[str]], decimal_comma: bool) -> None:
        """`column` gives the texts under a key."""
        owner = next(key for key in _OWNERS if key in keys)
        kind, prefix = _OWNERS[owner]
        times, names = column(keys.index("time")), column(keys.index(owner))
        stamps = {text: timeline.stamp(text) for text in set(times)}
        scopes = {name: ((kind, prefix + name),) for name in set(names)}
        codes, owners = table.coded(names)
        used = {}
        for n, key in enumerate(keys):
            if key in _FIGURES:
                used[_FIGURES[key]] = _numbers(column(n), decimal_comma)
            if key in _BANDWIDTHS or key in _MISSES:
                totals = self._misses if key in _MISSES else self._bandwidth
                sums = np.bincount(codes, np.nan_to_num(_numbers(column(n), decimal_comma)))
                for name, total in zip(owners, sums.tolist(), strict=True):
                    totals[name] += total
        values = np.array([*used.values()]).reshape(len(used), len(times)).T
        values[~(values > 0).any(axis=1)] = math.nan  # its first sample is all zeros
        seconds = np.array([stamps[time] for time in times])
        self._rows.add(seconds, [scopes[name] for name in names], [*used], values)

    def is_bandwidth_dead(self) -> bool:
        """Zero everywhere, or zero on cores whose LLC misses would matter to the sum."""
        silent = [name for name, total in self._bandwidth.items() if not total]
        uncounted = sum(self._misses[name] for name in silent)
        matters = uncounted > max(_MANY_MISSES, _NEGLIGIBLE_SHARE * sum(self._misses.values()))
        return matters or 0 < len(silent) == len(self._bandwidth)


def _numbers(texts: list[str], decimal_comma: bool) -> Floats:
    """The text form gives misses in thousands, as `480k`."""
    codes, known = table.coded(texts)
    plain = (re.sub("k$", "e3", text, flags=re.I) for text in known)
    return np.array([numbers.cell(text, decimal_comma) for text in plain], float)[codes]


def _read_csv(source: TraceFile, into: _Readings) -> None:
    for rows in table.rows(source, _CLUES, _is_header):
        rows.drop_totals()
        if not len(rows):
            continue
        into.add(rows.header.keys, rows.listed, rows.decimal_comma)
        if source.ends_mid_line:
            source.doubt_last_number(rows.listed(len(rows.header.keys) - 1)[-1])


def _read_text(source: TraceFile, into: _Readings) -> None:
    """Its rows are those of the CSV, with the time above them."""
    titles, cells, time = list[str](), list[str](), ""

    def add_rows() -> None:
        if cells:
            keys = table.keys([*titles, "time"])
            # Only the figures tell, since a list of cores has commas too.
            figures = (cells[n] for n, key in enumerate(keys) if key in _FIGURES)
            into.add(keys, lambda n: cells[n :: len(keys)], "," in "".join(figures))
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
