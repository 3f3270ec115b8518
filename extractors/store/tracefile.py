"""trace.csv: a run's raw counts, one a row, appended a window at a time."""

import csv
import io
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from extractors import files
from extractors.errors import InputError, quoted
from extractors.trace import Notes, Row, Series, Trace
from extractors.trace_builder import TraceBuilder

COLUMNS = "point,repeat,start,duration,scope,event,value,unit,counted,scaled,mode,group"
# Every window ends with this row, so one that a crash cut short can be told from a whole one.
_LAST_EVENT = "duration_time"
_TAIL_BYTES = 16 << 20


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
        offset = max(0, os.fstat(self._descriptor).st_size - _TAIL_BYTES)
        tail = os.pread(self._descriptor, _TAIL_BYTES, offset)
        tail = tail[: tail.rfind(b"\n") + 1]
        last = tail.rfind(f",{_LAST_EVENT},".encode())
        return offset + tail.find(b"\n", max(last, 0)) + 1

    def append(
        self, point: int, repeat: int, start: float, duration: float, rows: Iterable[Row]
    ) -> None:
        """One write for the window, straight to the kernel: a killed process loses nothing."""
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


def read(path: Path, notes: Notes) -> Trace:
    builder = TraceBuilder(str(path))
    builder.notes = notes
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            _read_rows(csv.reader(line for line in file if line.endswith("\n")), builder)
    except OSError as error:
        raise files.unreadable(path, error) from None
    except csv.Error as error:
        raise InputError(f"{path}: damaged: {error}. Restore the file from a copy.") from None
    return builder.finish()


def _read_rows(rows: Iterable[list[str]], builder: TraceBuilder) -> None:
    known: dict[tuple[str, ...], Series] = {}
    pending: list[Row] = []
    for number, row in enumerate(rows, start=1):
        try:
            if number == 1:
                if ",".join(row) != COLUMNS:
                    raise ValueError
                continue
            point, repeat, start, duration, scope, event, text, unit, share, scaled, mode, group = (
                row
            )
            value, counted = float(text or "nan"), float(share)
            if event != _LAST_EVENT:
                if (key := (scope, event, unit, mode, group)) not in known:
                    known[key] = Series(event, tuple(parse_qsl(scope)), unit, mode, int(group))
                pending.append(
                    Row(known[key], value if scaled == "1" else value / counted, counted)
                )
                continue
            builder.begin(str(int(point)), float(start), float(duration or "nan"), int(repeat))
        except (ValueError, ZeroDivisionError):
            raise InputError(
                f"{builder.name}:{number}: damaged row {quoted(','.join(row))}. "
                "Restore the file from a copy."
            ) from None
        for each in pending:
            builder.add(*each)
        pending.clear()
