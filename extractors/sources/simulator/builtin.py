"""Simulated counts and curves from perfprint's own Valgrind tool, all in one run."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from extractors.base.caller import note
from extractors.base.errors import HostError
from extractors.base.reasons import Reason
from extractors.model.counters.simulation import Geometry
from extractors.model.trace import Row, rows_of
from extractors.sources.intervals import record_intervals
from extractors.sources.simulator import shared_counts, valgrind, valgrind_tool
from extractors.sources.simulator.points import Backend, Counts, Session, Task, llc_accesses
from extractors.sources.simulator.same_work import SimulatedRun
from extractors.sources.simulator.shared_counts import SharedCounts
from extractors.sources.simulator.source import SimulatedSource
from extractors.sources.source import OpenRun, Schedule
from extractors.sources.targets.target import Command, Target
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest

_SECONDS_BETWEEN_NOTES = 10
_OF_WORK = ("io_bytes", "system_calls", "clock_reads")
_FEW_CLOCK_READS = 10  # enough for a program that only says how long it took


class BuiltinSimulator(SimulatedSource):
    name = simulator = "builtin"

    @classmethod
    def obstacle(cls, valgrind_version: str) -> Reason | None:
        try:
            valgrind_tool.folder(valgrind_version)
        except HostError as error:
            return error.reason
        return None

    @staticmethod
    def trial(geometry: Geometry) -> Reason | None:
        """Why the tool, once built, does not work. None if it does."""
        tool = _Tool(valgrind_tool.folder(valgrind.version()), always_small_pages=False)
        with tempfile.TemporaryDirectory() as name, closing(SharedCounts()) as shared:
            wrapper = tool.wrapper(geometry, shared, Path(name))
            return valgrind.trial(wrapper, Path(name), lambda: shared.total("instructions") > 0)

    @property
    def passes(self) -> list[str]:
        return ["llc"]

    def backend(self) -> "_Tool":
        return _Tool(valgrind_tool.folder(valgrind.version()), "tlb" in self.simulation.passes)

    def simulate(
        self, target: Target, schedule: Schedule, manifest: Manifest, open_run: OpenRun
    ) -> tuple[RunWriter, SimulatedRun]:
        command, recording, tool = target.command, manifest.recording, self.backend()
        assert command and recording
        note(f"{self.plan.announcement()} Expect it to run 20 to 80 times slower.")
        # Without fair scheduling, a thread that spins can keep the others from running.
        options = ["--trace-children=yes", "--fair-sched=try", "--"]
        with tempfile.TemporaryDirectory() as name, closing(SharedCounts()) as shared:
            logs, sampler = Path(name), _Sampler(shared, command)
            command.wrapper = tool.wrapper(self.simulation.geometry, shared, logs, *options)
            with closing(target):
                try:
                    target.get_ready()
                except HostError as error:
                    if trouble := valgrind.trouble(logs):
                        raise HostError(f"{target.name} failed: {trouble}.") from error
                    raise
                run = open_run()
                recording.ending, _ = record_intervals(run, sampler, target, schedule)
            recording.failure = valgrind.trouble(logs)
            if not (shared.total("instructions") or recording.failure):
                recording.failure = "Valgrind counted nothing. It cannot run this command"
            return run, sampler.summary()


class _Sampler:
    """Also says how far a long simulation has come."""

    def __init__(self, shared: SharedCounts, command: Command) -> None:
        self._shared, self._command = shared, command
        self._totals: Counter[str] = Counter()

    def start(self) -> None:
        self._shared.take()
        self._used_before = self._command.usage()
        self._started = self._last_note = self._last_sample = time.monotonic()

    def sample(self) -> list[Row]:
        counted, now = self._shared.take(), time.monotonic()
        events, self._last_sample = shared_counts.events(counted), now
        self._totals.update(events | {name: counted[name] for name in _OF_WORK})
        if now - self._last_note >= _SECONDS_BETWEEN_NOTES:
            millions = self._totals["sim.instructions"] / 1e6
            note(f"{millions:,.0f} million instructions in {now - self._started:.0f} s.")
            self._last_note = now
        return rows_of(events | shared_counts.curves(counted))

    def summary(self) -> SimulatedRun:
        """Once the command has ended. What it set up before the counting began matters too."""
        return SimulatedRun(
            seconds=self._last_sample - self._started,
            user_seconds=self._command.usage().since(self._used_before).user,
            counts=self._totals,
            io_bytes=int(self._totals["io_bytes"]),
            reads_the_clock=self._totals["clock_reads"] > _FEW_CLOCK_READS
            or bool(self._shared.total("alarms")),
            asks_cpuid=bool(self._shared.total("cpuid_queries")),
        )


class _Tool(Backend):
    def __init__(self, folder: Path, always_small_pages: bool) -> None:
        self._folder, self._always_small_pages = folder, always_small_pages
        self.identity = folder.name

    def wrapper(
        self, geometry: Geometry, shared: SharedCounts, logs: Path, *options: str
    ) -> list[str]:
        shapes = {"l1d": geometry.l1d, "l2": geometry.l2, "llc": geometry.llc}
        caches = (f"--{name}={shape.bytes},{shape.ways}" for name, shape in shapes.items())
        own = [f"--l1i={geometry.l1i.bytes}", *caches, f"--shared={shared.path}", *options]
        return [
            "env",
            f"VALGRIND_LIB={self._folder}",
            *valgrind.command(valgrind_tool.NAME, logs, *own),
        ]

    def compiler_flags(self) -> list[str]:
        """The harness needs Valgrind's header, wherever that is installed."""
        headers = Path(valgrind_tool.installation()["includedir"]).parent
        return [] if headers == Path("/usr/include") else ["-idirafter", str(headers)]

    def of_small_pages(self, which: str, had_small_pages: bool) -> bool:
        return self._always_small_pages or had_small_pages

    @contextmanager
    def session(self, first: Task, harness: Path, folder: Path) -> Iterator[Session]:
        def take_counts(task: Task) -> Counts:
            counts = shared_counts.events(counted := shared.take(), task.of_small_pages)
            if not (instructions := counts["sim.instructions"]):
                raise HostError("the kernels were built without Valgrind's header, callgrind.h")
            accesses = llc_accesses(counts.pop("sim.llc_accesses"), instructions)
            largest = task.point.model.curves_up_to(task.point.params)
            return counts | accesses | (shared_counts.curves(counted, largest) if largest else {})

        with closing(SharedCounts()) as shared:
            yield Session(
                self.wrapper(first.geometry, shared, folder, "--on-request=yes"), take_counts
            )
