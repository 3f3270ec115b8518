"""Samples' lengths, from time stamps that may be rounded, out of order, or in another unit."""

import datetime
import functools
import math
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from extractors.model.trace import Floats, Indices, Notes
from extractors.readers import numbers

_GAP = 5  # times the usual interval: the recorder was then stopped and started again
_ROWS_LOST = 1.9  # times the usual interval: one lost row doubles it, give or take jitter
LATEST_SECOND = 1e11  # since 1970. A later one is in milliseconds, or finer
_HOUR, _DAY = 3600, 86400
_CLOCK = re.compile(
    r"(?:(?P<date>[^:]{1,40})[ T])?"
    r"(?P<first>\d\d?):(?P<second>\d\d(?:[.,]\d+)?)(?::(?P<third>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AP]M)?(?:Z|[+-]\d\d:?\d\d)?",
    re.I,
)


class Timeline(NamedTuple):
    order: Indices  # of the samples, by time. The others are in that order
    run: Indices
    start: Floats
    seconds: Floats  # NaN where the stamps do not tell

    @property
    def points(self) -> list[str]:
        return [f"run{run + 1}" for run in self.run.tolist()]

    def with_known_lengths(self, notes: Notes, stated: float | None = None) -> "Timeline":
        """If any length is unknown, all take the stated one, or else a nominal second."""
        if (self.seconds > 0).all():
            return self
        notes.time_is_nominal = not stated
        even = of_lengths(np.full(len(self.order), stated or 1.0))
        return self._replace(start=even.start, seconds=even.seconds)


def stamp(text: str) -> float:
    """Seconds, from a clock with or without its date."""
    if not (clock := _CLOCK.fullmatch(text.strip())):
        return math.nan
    first, second = int(clock["first"]), numbers.decimal(clock["second"])
    if not clock["third"] and not clock["second"].isdigit():  # a spreadsheet's 45:47.4
        return first * 60 + second
    hour = first % 12 + 12 * (clock["half"].upper() == "PM") if clock["half"] else first
    return _day(clock["date"]) + (hour * 60 + second) * 60 + numbers.decimal(clock["third"] or "0")


@functools.lru_cache(maxsize=64)
def _day(date: str | None) -> int:
    """A local form such as 01/02/2026 is not guessed at: midnight shows in the clock."""
    try:
        return datetime.date.fromisoformat(date or "").toordinal() * _DAY
    except ValueError:
        return 0


def date_in(head: str) -> str:
    """As YYYY-MM-DD: that of perf's first line, or else the first that begins with its year."""
    with suppress(ValueError):
        if started := re.search(r"# started on \w+ (\w+ +\d+) \S+ (\d{4})", head[:4096]):
            return f"{datetime.datetime.strptime(' '.join(started.groups()), '%b %d %Y'):%Y-%m-%d}"
        if stamped := re.search(r"\b(20\d\d)[-/](\d\d)[-/](\d\d)[ ,;T]+\d\d:", head[: 1 << 16]):
            return datetime.date(*map(int, stamped.groups())).isoformat()
    return ""


def of_lengths(seconds: Floats) -> Timeline:
    order = np.arange(len(seconds))
    return Timeline(order, 0 * order, np.cumsum(seconds) - seconds, seconds)


def of_stamps(stamps: Floats, notes: Notes) -> Timeline:
    """From the times at which the samples ended."""
    order = np.arange(len(stamps))
    if len(known := np.flatnonzero(~np.isnan(stamps))) < 2:
        return of_lengths(np.full(len(order), math.nan))
    stamps = np.interp(order, known, stamps[known]) if len(known) < len(order) else stamps
    while np.median(stamps) > LATEST_SECOND:
        stamps = stamps / 1000
    stamps = _unwrapped(stamps)
    if _are_shuffled(stamps):
        notes.warn("Some rows are out of order. They are read in the order of their time stamps.")
        order = np.argsort(stamps, kind="stable")
    steps = np.diff(stamps[order])
    usual = _usual_step(steps)
    is_break = (steps < 0) | (steps > _GAP * _median_rise(steps))
    if (steps == 0).any():
        outcome = f"each is taken to last {usual:.3g} s" if usual > 0 else "their length is unknown"
        notes.warn(f"The time stamps are rounded, so that some samples share one, and {outcome}.")
        steps = np.full(len(steps), usual)
    elif (is_long := ~is_break & (steps > _ROWS_LOST * usual)).any():
        notes.warn(
            f"Rows seem to be missing: {is_long.sum():,} of the time stamps come after a gap. "
            f"Those samples are taken to last {usual:.3g} s, as the others do."
        )
        steps = np.where(is_long, usual, steps)
    seconds = np.append(usual, np.where(is_break, usual, steps))
    run, start = np.append(0, np.cumsum(is_break)), np.cumsum(seconds) - seconds
    return Timeline(order, run, start - start[np.searchsorted(run, run)], seconds)


def _unwrapped(stamps: Floats) -> Floats:
    """A clock with no date starts again at midnight, and one with no hours on the hour."""
    period = _HOUR if stamps.max() < _HOUR else _DAY
    steps = np.diff(stamps)
    wraps = (stamps.max() < _DAY) & (steps < -0.9 * period)
    wraps &= steps + period < _GAP * np.nan_to_num(_median_rise(steps), nan=period)
    return np.asarray(stamps + period * np.append(0, np.cumsum(wraps)))


def _are_shuffled(stamps: Floats) -> bool:
    """Whether they are regular once sorted. Those of several runs would fall close together."""
    steps = np.diff(np.sort(stamps))
    if not (np.diff(stamps) < 0).any() or steps.min() <= 0:
        return False
    usual, least_as_given = np.median(steps), np.abs(np.diff(stamps)).min()
    return bool(steps.min() > 0.5 * usual and usual > 0.6 * least_as_given)


def _median_rise(steps: Floats) -> float:
    """The lower median, so that of two steps a gap is not the usual one."""
    rises = np.sort(steps[steps > 0])
    return float(rises[(len(rises) - 1) // 2]) if len(rises) else math.nan


def _usual_step(steps: Floats) -> float:
    """Where stamps repeat, from the samples between the first change and the last."""
    if not (steps == 0).any():
        return _median_rise(steps)
    changes = np.flatnonzero(steps)
    rises, samples = steps[changes[1:]], np.diff(changes)
    is_steady = (rises > 0) & (rises <= _GAP * _median_rise(steps))
    return float(rises[is_steady].sum() / samples[is_steady].sum()) if is_steady.any() else math.nan
