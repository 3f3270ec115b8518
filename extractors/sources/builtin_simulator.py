"""Simulated counts and curves from perfprint's own Valgrind tool, all in one run."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from extractors.caller import note
from extractors.counters.simulation import Geometry
from extractors.errors import HostError, InputError
from extractors.harness import valgrind_tool
from extractors.kernels.points import Point
from extractors.reasons import Reason
from extractors.sources import shared_counts, valgrind
from extractors.sources.intervals import record_intervals
from extractors.sources.shared_counts import SharedCounts
from extractors.sources.simulated import SimulatedSource
from extractors.sources.simulated_points import Backend, Counts, Session, Task, llc_accesses
from extractors.sources.source import OpenRun, Schedule
from extractors.sources.targets import Target
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest
from extractors.trace import Row, rows_of

_SECONDS_BETWEEN_NOTES = 10


class BuiltinSimulator(SimulatedSource):
    name = simulator = "builtin"

    @classmethod
    def obstacle(cls, valgrind_version: str) -> Reason | None:
        try:
            valgrind_tool.folder(valgrind_version)
        except HostError as error:
            return error.reason
        return None

    @property
    def passes(self) -> list[str]:
        return ["llc"]

    def backend(self) -> "_Tool":
        return _Tool(valgrind_tool.folder(valgrind.version()), "tlb" in self.simulation.passes)

    def record(
        self, target: Target, schedule: Schedule, manifest: Manifest, open_run: OpenRun
    ) -> RunWriter:
        if not (command := target.command):
            raise InputError("Valgrind cannot attach to what is running. Simulate a command.")
        recording, tool = manifest.recording, self.backend()
        assert recording
        note(f"{self.plan.announcement()} Expect it to run 20 to 80 times slower.")
        # Without fair scheduling, a thread that spins can keep the others from running.
        options = ["--trace-children=yes", "--fair-sched=try", "--"]
        with tempfile.TemporaryDirectory() as name, closing(SharedCounts()) as shared:
            logs, sampler = Path(name), _Sampler(shared)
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
        self.time_natively(target, schedule, manifest)
        return run


class _Sampler:
    """Also says how far a long simulation has come."""

    def __init__(self, shared: SharedCounts) -> None:
        self._shared, self.instructions = shared, 0

    def start(self) -> None:
        self._shared.take()
        self._started = self._last_note = time.monotonic()

    def sample(self) -> list[Row]:
        counted, now = self._shared.take(), time.monotonic()
        self.instructions += int(counted["instructions"])
        if now - self._last_note >= _SECONDS_BETWEEN_NOTES:
            seconds = now - self._started
            note(f"{self.instructions // 10**6:,} million instructions in {seconds:.0f} s.")
            self._last_note = now
        return rows_of(shared_counts.events(counted) | shared_counts.curves(counted))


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

    def of_small_pages(self, which: str, point: Point) -> bool:
        return self._always_small_pages or point.placement.pages == "small"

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
