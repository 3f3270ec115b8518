"""A command under callgrind, with its children."""

import math
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from extractors.sources import valgrind as callgrind
from extractors.sources.targets import Command
from extractors.sources.valgrind import Pass, Simulation
from extractors.trace import Row, Series

# A forked child starts with a copy of its parent's counts, so the parent hands them in first.
_FORKS = ("_Fork", "fork", "vfork", "posix_spawn*")


class Simulated:
    """Runs the command once for each pass, and stops at the first that does not end by itself."""

    def __init__(self, command: Command, duration: float, announce: Callable[[str], None]) -> None:
        self._command, self._duration, self._announce = command, duration, announce
        self.rows: list[Row] = []
        self.seconds = math.nan
        self.ending, self.trouble = "ended", ""

    def run(self, simulation: Simulation, timed: bool) -> None:
        total = len(simulation.passes) + timed
        for number, which in enumerate(simulation.passes, 1):
            if total > 1:
                self._announce(f"Run {number} of {total}: the {which} pass.")
            self._simulate(which, simulation)
            if not self._is_whole:
                return
        if timed:
            self._announce(f"Run {total} of {total}: native, for its time.")
            seconds = self._execute(())
            self.seconds = seconds if self._is_whole else math.nan

    @property
    def _is_whole(self) -> bool:
        return self.ending == "ended" and not (self._command.exit_status or self.trouble)

    def _simulate(self, which: Pass, simulation: Simulation) -> None:
        options = ["--trace-children=yes", *(f"--dump-before={name}" for name in _FORKS)]
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            self._execute(
                [*callgrind.command(simulation.geometry.levels(which), folder, *options), "--"]
            )
            self.trouble = callgrind.trouble(folder)
            totals = callgrind.totals(folder.glob("out.*"))
        if not totals["Ir"]:
            self.trouble = self.trouble or "Valgrind wrote no counts. It cannot run this command"
        elif self._is_whole or which == "llc":  # a later pass cut short would not match the first
            counts = callgrind.events(which, totals)
            self.rows += (Row(Series(event), value) for event, value in counts.items())

    def _execute(self, wrapper: Sequence[str]) -> float:
        started = time.monotonic()
        self._command.start(wrapper)
        try:
            if not self._command.wait(self._duration):
                self.ending = "time"
            return time.monotonic() - started
        except KeyboardInterrupt:
            self.ending = "interrupted"
            return math.nan
        finally:
            self._command.close()
