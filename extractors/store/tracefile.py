"""trace.csv: a run's raw counts, one a row, appended a window at a time."""

import csv
import io
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import numpy as np

from extractors.base import files
from extractors.base.errors import InputError, quoted
from extractors.model.trace import Floats, Indices, Mask, Notes, Row, Series, Trace
from extractors.model.trace_builder import TraceBuilder, pivoted
from extractors.readers.columns import Grid

COLUMNS = "point,repeat,start,duration,scope,event,value,unit,counted,scaled,mode,group"
# Every window ends with this row, so one that a crash cut short can be told from a whole one.
_LAST_EVENT = "duration_time"
_LAST_MARK = f",{_LAST_EVENT},".encode()
_TAIL_BYTES = 16 << 20  # more than any one window takes
_BLOCK = 2 << 20
_COLUMN = {name: index for index, name in enumerate(COLUMNS.split(","))}


class TraceWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._labels: dict[Series, tuple[str, str, str]] = {}
        try:
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
            os.ftruncate(self._descriptor, self._whole_length())
        except OSError as error:
            raise files.unwritable(path, error) from None
        if not os.fstat(self._descriptor).st_size:
            self._write(COLUMNS + "\n")

    def _whole_length(self) -> int:
        """The bytes up to the end of the last whole window."""
        offset = max(0, os.fstat(self._descriptor).st_size - _TAIL_BYTES)
        tail = os.pread(self._descriptor, _TAIL_BYTES, offset)
        tail = tail[: tail.rfind(b"\n") + 1]
        last = tail.rfind(_LAST_MARK)
        return offset + tail.find(b"\n", max(last, 0)) + 1

    def append(
        self, point: int, repeat: int, start: float, duration: float, rows: Iterable[Row]
    ) -> None:
        """Adds a window in one unbuffered write, so that a killed process loses nothing."""
        window = f"{point},{repeat},{start:.6f},{_text(duration)}"
        lines = []
        for series, value, counted in (*rows, Row(Series(_LAST_EVENT, unit="s"), duration)):
            place, unit, kind = self._labels.get(series) or self._label(series)
            lines.append(f"{window},{place},{_text(value)},{unit},{counted:.4g},1,{kind}\n")
        self._write("".join(lines))

    def _label(self, series: Series) -> tuple[str, str, str]:
        label = (
            _fields(urlencode(series.scope), series.event),
            series.unit and _fields(series.unit),
            f"{series.mode},{series.group}",
        )
        return self._labels.setdefault(series, label)

    def _write(self, text: str) -> None:
        data = text.encode()
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except OSError as error:
            raise files.unwritable(self._path, error) from None

    def close(self) -> None:
        os.close(self._descriptor)


def _text(number: float) -> str:
    return "" if math.isnan(number) else f"{number:.15g}"


def _fields(*fields: str) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(fields)
    return text.getvalue()


def is_ours(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(COLUMNS)) == COLUMNS.encode()
    return False


def windows_in(path: Path) -> int:
    with path.open("rb") as file:
        return sum(_LAST_MARK in line for line in file)


def read(path: Path, notes: Notes) -> Trace:
    builder = TraceBuilder(str(path))
    builder.notes = notes
    try:
        with path.open("rb") as file:
            header = file.readline(2 * len(COLUMNS)).decode("utf-8-sig", "replace")
            if header.endswith("\n") and header.strip() != COLUMNS:
                raise _damaged(builder, 1, header.strip())
            line, held = 2, b""
            while block := file.read(_BLOCK):
                # What follows the last whole window waits for the next block, or was cut short.
                held += block
                end = _end_of_last_window(held)
                if end or len(held) > _TAIL_BYTES:
                    grid = Grid(held[: end or held.rfind(b"\n") + 1].replace(b"\r\n", b"\n"), ",")
                    _read_rows(grid, line, builder)
                    line, held = line + len(grid), held[end or len(held) :]
            if held := held[: held.rfind(b"\n") + 1]:
                _read_rows(Grid(held, ","), line, builder)
    except OSError as error:
        raise files.unreadable(path, error) from None
    return builder.finish()


def _end_of_last_window(data: bytes) -> int:
    last = data.rfind(_LAST_MARK, 0, data.rfind(b"\n") + 1)
    return data.find(b"\n", last) + 1 if last >= 0 else 0


def _read_rows(grid: Grid, first_line: int, builder: TraceBuilder) -> None:
    """Adds the whole windows among these lines, and refuses any damaged line."""

    def require(is_sound: Mask, lines: Indices) -> None:
        if not is_sound.all():
            line = int(lines[is_sound.argmin()])
            raise _damaged(builder, first_line + line, grid.line(line))

    def numbers(lines: Indices, *names: str) -> Floats:
        columns = np.array([_COLUMN[name] for name in names])
        table = grid.numbers(grid.cells(lines, columns), ".", _number)
        require(np.ravel(~np.isinf(table).any(axis=1)), lines)
        return table.T

    lines = np.arange(len(grid))
    require(grid.widths == len(_COLUMN), lines)
    codes, series = _series(grid, lines)
    require(np.array([named is not None for named in series], bool)[codes], lines)
    is_last = np.array([named and named.event == _LAST_EVENT for named in series], bool)[codes]
    lasts = lines[is_last]
    point, repeat, start, duration = numbers(lasts, "point", "repeat", "start", "duration")
    require((point % 1 == 0) & (repeat % 1 == 0) & (abs(repeat) < 2**31) & ~np.isnan(start), lasts)
    windows = builder.windows([str(int(number)) for number in point.tolist()], start, duration)
    windows["repeat"] = repeat

    values, shares, scaled = numbers(lines, "value", "counted", "scaled")
    require((shares > 0) | ((shares == 0) & (scaled == 1)), lines)
    rows = lines[~is_last & (lines < lasts.max(initial=0))]
    values = (values / np.where(scaled == 1, 1, shares))[rows]
    used = dict.fromkeys(codes[rows].tolist())
    columns = np.zeros(len(series), np.intp)
    columns[[*used]] = [builder.column(series[code] or Series("")) for code in used]
    columns, is_counted = columns[codes[rows]], ~np.isnan(values)
    sums, readings = (np.bincount(columns, weights * is_counted) for weights in (shares[rows], 1.0))
    for column in np.flatnonzero(readings).tolist():
        builder.note_shares(column, sums[column], readings[column])
    builder.add_block(windows, *pivoted(len(lasts), np.cumsum(is_last)[rows], columns, values))


def _series(grid: Grid, lines: Indices) -> tuple[Indices, list[Series | None]]:
    """A code for each line, and by code its series. None is a damaged one."""
    spans = (("scope", "event"), ("unit", "unit"), ("mode", "group"))
    parts = [grid.texts(grid.cells(lines, _COLUMN[a], _COLUMN[b])) for a, b in spans]
    sizes = [len(texts) or 1 for _, texts in parts]
    joined = np.ravel_multi_index([codes for codes, _ in parts], sizes)
    _, firsts, codes = np.unique(joined, return_index=True, return_inverse=True)
    series: list[Series | None] = []
    for line in firsts.tolist():
        try:
            row = next(csv.reader([",".join(texts[of_line[line]] for of_line, texts in parts)]))
            scope, event, unit, mode, group = row
            series.append(Series(event, tuple(parse_qsl(scope)), unit, mode, int(group)))
        except (ValueError, csv.Error):
            series.append(None)
    return codes, series


def _number(text: str) -> float:
    """NaN for an empty cell, and infinity for a damaged one."""
    try:
        return float(text or "nan")
    except ValueError:
        return math.inf


def _damaged(builder: TraceBuilder, line: int, text: str) -> InputError:
    remedy = "Restore the file from a copy."
    return InputError(f"{builder.name}:{line}: damaged row {quoted(text)}. {remedy}")
