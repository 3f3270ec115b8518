"""pqos's monitoring, as text or CSV: a row for each core or process, in each sample."""

import math
import re
from collections import defaultdict

import numpy as np

from extractors.model.trace import Floats, Indices
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import numbers, table, timeline
from extractors.readers.samples import Samples, ScopedRows, numbered_scope
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile

_WORDS = ("misses", "mbl[", "mbr[", "mbt[")
_TEXT_HEADER = Sign(_WORDS, r" *(?:PID +)?(?:CORE|PID|SOCKET) +(?:RMID +)?(?:IPC|LLC\[|MB[LRT]\[)")
_BANDWIDTHS = {"mbl_mb_s": "MBL", "mbr_mb_s": "MBR", "mbt_mb_s": "MBT"}
_FIGURES = {"ipc": "IPC", **_BANDWIDTHS}
_MISSES = ("misses", "llc_misses")
# So many misses move 64 MB, which no working bandwidth counter rounds to zero.
_MANY_MISSES = 1e6
_NEGLIGIBLE_SHARE = 0.02  # of all misses
_OWNERS = {"pid": "thread", "core": "cpu", "socket": "socket"}
_CELLS_AT_ONCE = 200_000  # which bounds the memory for a long file
_PAST_THE_L3 = "pqos's bandwidth is the traffic past these cores' L3, which is taken to be DRAM's"


def _is_header(keys: list[str]) -> bool:
    is_sample = "time" in keys and bool({"core", "pid"} & {*keys})
    return is_sample and bool({"llc_misses", *_BANDWIDTHS} & {*keys})


_TABLE = table.Table(_WORDS, _is_header)


def recognises(head: str) -> bool:
    return bool(_TEXT_HEADER.find(head) or _TABLE.find(head))


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes, readings = builder.notes, _Readings()
    notes.has_counts = False
    notes.assumptions["memory_total_bytes"] = _PAST_THE_L3
    if any(map(_TEXT_HEADER.find, source.growing_heads())):
        _read_text(source, readings)
    else:
        for rows in _TABLE.samples(source):
            readings.add(rows.header.keys, rows.texts, rows.dialect.decimal_comma)
    if readings.is_bandwidth_dead():
        why = "pqos's bandwidth is zero throughout on some or all cores, so it is not being counted"
        readings.samples.drop(_BANDWIDTHS.values())
        notes.unavailable["memory_total_bytes"] = why
        notes.warn(f"Left out the DRAM traffic: {why}.")
    readings.samples.as_intervals(builder)


class _Readings:
    """The samples, and totals by core or process that show whether the bandwidth is counted."""

    def __init__(self) -> None:
        self.samples = Samples()
        self._rows = ScopedRows(self.samples)
        self._misses: dict[str, float] = defaultdict(float)
        self._bandwidth: dict[str, float] = defaultdict(float)

    def add(self, keys: list[str], column: table.Texts, decimal_comma: bool) -> None:
        owner = next(key for key in _OWNERS if key in keys)
        owners, names = column(keys.index(owner))
        figures = {}
        for n, key in enumerate(keys):
            if key in _FIGURES:
                figures[_FIGURES[key]] = _numbers(*column(n), decimal_comma)
            if key in _BANDWIDTHS or key in _MISSES:
                totals = self._misses if key in _MISSES else self._bandwidth
                sums = np.bincount(owners, np.nan_to_num(_numbers(*column(n), decimal_comma)))
                for name, total in zip(names, sums.tolist(), strict=True):
                    totals[name] += total
        values = np.array([*figures.values()]).reshape(len(figures), len(owners)).T
        values[~(values > 0).any(axis=1)] = math.nan  # its first sample is all zeros
        times, clocks = column(keys.index("time"))
        stamps = np.array([*map(timeline.stamp, clocks)])[times]
        scopes = [numbered_scope(_OWNERS[owner], name) for name in names]
        self._rows.add(stamps, [scopes[code] for code in owners.tolist()], [*figures], values)

    def is_bandwidth_dead(self) -> bool:
        """Zero everywhere, or zero on cores whose LLC misses would matter to the sum."""
        silent = [name for name, total in self._bandwidth.items() if not total]
        uncounted = sum(self._misses[name] for name in silent)
        matters = uncounted > max(_MANY_MISSES, _NEGLIGIBLE_SHARE * sum(self._misses.values()))
        return matters or 0 < len(silent) == len(self._bandwidth)


def _numbers(codes: Indices, texts: list[str], decimal_comma: bool) -> Floats:
    """The text form gives misses in thousands, as `480k`."""
    plain = (re.sub("k$", "e3", text, flags=re.I) for text in texts)
    return np.array([numbers.cell(text, decimal_comma) for text in plain], float)[codes]


def _read_text(source: TraceFile, readings: _Readings) -> None:
    """Its rows are those of the CSV, with the time above them."""
    titles, cells, time = list[str](), list[str](), ""

    def add_rows() -> None:
        if cells:
            keys = table.keys([*titles, "time"])
            # Only the figures tell, since a list of cores has commas too.
            figures = (cells[n] for n, key in enumerate(keys) if key in _FIGURES)
            readings.add(keys, table.texts_in(cells, len(keys)), "," in "".join(figures))
        cells.clear()

    for line in source.lines():
        row = line.split()
        if row and len(row) == len(titles) and row[0][0].isdigit():
            source.check_last_number(row[-1])
            cells += row
            cells.append(time)
        elif row and row[0].upper() == "TIME":
            time = " ".join(row[1:])
        elif not re.match(_TEXT_HEADER.pattern, line, re.I):
            source.skip(line)
        elif row != titles or len(cells) > _CELLS_AT_ONCE:
            add_rows()
            titles = row
    add_rows()
