"""Mends lines that a program's output cut into. perf writes a line in pieces, unbuffered."""

import math
import re
from collections.abc import Callable

from extractors.readers.perf import counts
from extractors.readers.perf.assembler import Assembler
from extractors.readers.perf.counts import Count
from extractors.readers.source import TraceFile

_STAMP = re.compile(r"(?<![\d.])\d{1,9}\.\d{9}(?![\d])")
_COUNT_START = re.compile(
    r"(?:[^A-Za-z]|(?:[SDCN]|CPU)(?=\d)|msec|MiB)*\d\W+([A-Za-z][\w./-]+)", re.I
)
# A stem is what may be perf's part of a torn line. These bound the search for its other part.
_LONGEST_STEM = 300
_LINES_TO_WAIT = 50
_MOST_ATTEMPTS = 200_000


class Mender:
    """Takes the lines that did not parse. `boundary` is what perf ends each piece with."""

    def __init__(
        self,
        source: TraceFile,
        assembler: Assembler,
        parse: Callable[[str], Count | None],
        boundary: str,
    ) -> None:
        self._source, self._assembler = source, assembler
        self._parse, self._boundary = parse, boundary
        self._stems: list[str] = []
        self._torn_at = self._attempts = 0
        self._lost: list[int] = []
        self._mended: list[int] = []
        self._stamped_early: list[int] = []  # lost, should the file turn out to have intervals

    @property
    def is_waiting(self) -> bool:
        return bool(self._stems)

    def take(self, line: str) -> None:
        stamp = _STAMP.search(line, 0, 1 << 16)
        opens_with_stamp = stamp and not line[: stamp.start()].strip()
        if stamp and stamp.start() and (whole := self._expected(line[stamp.start() :])):
            self.give_up()
            self._assembler.add(whole)
            self._mended.append(self._source.line)
        elif opens_with_stamp and self._assembler.is_timed:
            self.tear(line)
        elif not self._continue(line):
            start = _COUNT_START.match(line[:_LONGEST_STEM])
            if start and not self._stems and counts.is_known(start[1]):
                self._lost.append(self._source.line)
            elif opens_with_stamp:
                self._stamped_early = [self._source.line]
            self._source.skip(line)

    def tear(self, line: str) -> None:
        """Takes a line that starts as perf's, and waits for the rest of it."""
        self.give_up()
        ends = (self._boundary, *self._assembler.events)
        cuts = range(min(len(line), _LONGEST_STEM) + 1)
        self._stems = [line[:cut] for cut in cuts if line.endswith(ends, 0, cut)] or [line]
        self._torn_at = self._source.line
        if stamp := _STAMP.search(line[:_LONGEST_STEM]):
            # Should the count be lost, its interval must not pass for part of the next.
            self._assembler.add(Count("", math.nan, float(stamp[0])))

    def _expected(self, line: str) -> Count | None:
        count = self._parse(line)
        known = count and (count.event in self._assembler.events or counts.is_known(count.event))
        return count if known else None

    def _continue(self, line: str) -> bool:
        self._attempts += len(self._stems)
        if self._source.line > self._torn_at + _LINES_TO_WAIT or self._attempts > _MOST_ATTEMPTS:
            self.give_up()
        joined = filter(None, (self._expected(stem + line) for stem in self._stems))
        readings = {
            (count.event, count.place, str(count.value)): count
            for count in joined
            if count.time and (count.place or not self._assembler.has_places)
        }
        if len(readings) != 1:  # none, or the program's text could be part of the count
            return False
        self._assembler.add(*readings.values())
        self._mended.append(self._torn_at)
        self._stems = []
        return True

    def give_up(self) -> None:
        self._lost += [self._torn_at] if self._stems else []
        self._stems = []

    def finish(self) -> None:
        self.give_up()
        self._lost[:0] = self._stamped_early if self._assembler.is_timed else []
        for lines, outcome in ((self._mended, "recovered"), (self._lost, "lost")):
            if lines:
                others = f" So were {len(lines) - 1:,} more." if len(lines) > 1 else ""
                self._assembler.notes.warn(
                    f"Line {lines[0]} is torn or cut short, and its count was {outcome}.{others} "
                    "To keep program output apart, record with perf stat -o FILE."
                )
        self._assembler.end_run()
