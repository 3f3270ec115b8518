"""Simulated counts from Valgrind's own callgrind. It models two cache levels in a run."""

import math
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from extractors.caller import argument, note
from extractors.counters.simulation import LINE, PAGE, TLB_ENTRIES, CacheShape, Geometry
from extractors.errors import HostError, InputError
from extractors.sources import valgrind
from extractors.sources.simulated import SimulatedSource
from extractors.sources.simulated_points import Backend, Counts, Session, Task, llc_accesses
from extractors.sources.source import OpenRun, Schedule
from extractors.sources.targets import Command, Target
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest, Recording
from extractors.trace import rows_of

_REGION = "measured_region"
# A forked child starts with a copy of its parent's counts, so the parent hands them in first.
_FORKS = ("_Fork", "fork", "vfork", "posix_spawn*")


class CallgrindSource(SimulatedSource):
    name = simulator = "callgrind"

    def backend(self) -> Backend:
        return _Callgrind()

    def record(
        self, target: Target, schedule: Schedule, manifest: Manifest, open_run: OpenRun
    ) -> RunWriter:
        """Runs the command once for each pass, and stops at the first that does not end well."""
        if not target.command:
            raise InputError("Valgrind cannot attach to what is running. Simulate a command.")
        if not isinstance(target, Command):
            raise InputError(
                "Callgrind counts only a whole run, so it cannot leave out a start-up. "
                f"Use {argument('simulator', 'builtin')}."
            )
        recording = manifest.recording
        assert recording
        note(f"{self.plan.announcement()} Expect it to run 50 to 250 times slower.")
        run, rows = open_run(), []
        for number, which in enumerate(self.passes, 1):
            if len(self.passes) > 1:
                note(f"Run {number} of {len(self.passes)}: the {which} pass.")
            counts = self._simulate(which, target, schedule.duration, recording)
            is_whole = recording.ending == "ended" and not (target.exit_status or recording.failure)
            if is_whole or number == 1:  # a later pass cut short would not match the first
                rows += rows_of(counts)
            if not is_whole:
                break
        run.trace.append(0, 0, 0, math.nan, rows)
        self.time_natively(target, schedule, manifest)
        return run

    def _simulate(
        self, which: str, command: Command, duration: float, recording: Recording
    ) -> Counts:
        options = ["--trace-children=yes", *(f"--dump-before={name}" for name in _FORKS), "--"]
        with tempfile.TemporaryDirectory() as name:
            wrapper = wrapper_for(self.simulation.geometry, which, Path(name), *options)
            recording.ending = command.run(wrapper, duration)
            recording.failure = valgrind.trouble(Path(name))
            counted = totals(Path(name).glob("out.*"))
        if counted["Ir"]:
            return events(which, counted)
        recording.failure = (
            recording.failure or "Valgrind wrote no counts. It cannot run this command"
        )
        return {}


class _Callgrind(Backend):
    @contextmanager
    def session(self, first: Task, harness: Path, folder: Path) -> Iterator[Session]:
        def take_counts(task: Task) -> Counts:
            dumps = list(folder.glob("out.*.*"))
            counts = events(task.which, totals(dumps))
            for dump in dumps:
                dump.unlink()
            return counts

        options = ["--collect-atstart=no", f"--toggle-collect={_REGION}", f"--dump-after={_REGION}"]
        if b"switches the simulator" in harness.read_bytes():  # see simulator.h
            options.append("--instr-atstart=no")
        yield Session(wrapper_for(first.geometry, first.which, folder, *options), take_counts)


def wrapper_for(geometry: Geometry, which: str, folder: Path, *options: str) -> list[str]:
    levels = [geometry.l1i, geometry.l1d, geometry.l2 if which == "l2" else geometry.llc]
    if which == "tlb":  # caches whose lines are pages
        entries = ((128, 8), (64, 4), (TLB_ENTRIES, 12))
        levels = [CacheShape(bytes=n * PAGE, ways=ways, line=PAGE) for n, ways in entries]
    caches = (
        f"--{name}={level.bytes},{level.ways},{level.line}"
        for name, level in zip(("I1", "D1", "LL"), levels, strict=True)
    )
    models = ["--cache-sim=yes", "--simulate-wb=yes", "--branch-sim=yes", *caches]
    output = ["--dump-line=no", f"--callgrind-out-file={valgrind.pattern_in(folder, 'out')}"]
    return valgrind.command("callgrind", folder, *models, *output, *options)


def totals(dumps: Iterable[Path]) -> Counter[str]:
    """By callgrind's own event names."""
    found: Counter[str] = Counter()
    for dump in dumps:
        text = dump.read_text(errors="replace")
        names, sums = (re.search(rf"^{key}: (.*)", text, re.M) for key in ("events", "totals"))
        if names and sums:
            found.update(dict(zip(names[1].split(), map(int, sums[1].split()), strict=False)))
    return found


def events(which: str, counts: Mapping[str, int]) -> Counts:
    """One pass's counts under the names that the formulas use."""

    def add(*names: str) -> float:
        return sum(counts.get(name, 0) for name in names)

    if not add("Ir"):
        raise HostError("Valgrind counted no instructions. Check that its callgrind tool works.")
    last_level = add("ILmr", "DLmr", "DLmw")
    if which == "tlb":
        return {"sim.dtlb_misses": add("DLmr"), "sim.itlb_misses": add("ILmr")}
    if which == "l2":
        return {"sim.l2_misses": last_level} | llc_accesses(last_level, add("Ir"))
    return {
        "sim.instructions": add("Ir"),
        "sim.l1d_misses": add("D1mr", "D1mw"),
        "sim.l1i_misses": add("I1mr"),
        "sim.llc_misses": last_level,
        "sim.branch_misses": add("Bcm", "Bim"),
        "sim.dram_read_bytes": LINE * last_level,
        "sim.dram_write_bytes": LINE * add("ILdmr", "DLdmr", "DLdmw"),
    }
