"""Simulated counts from Valgrind's own callgrind. It models two cache levels in a run."""

import math
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from extractors.base.caller import argument, note
from extractors.base.errors import HostError, InputError
from extractors.base.reasons import Reason
from extractors.model import catalog
from extractors.model.counters.simulation import LINE, PAGE, TLB_ENTRIES, CacheShape, Geometry
from extractors.sources.simulator import valgrind
from extractors.sources.simulator.native_run import ended_well
from extractors.sources.simulator.points import Backend, Counts, Session, Task, llc_accesses
from extractors.sources.simulator.same_work import SimulatedRun
from extractors.sources.simulator.source import SimulatedSource
from extractors.sources.source import OpenRun, Schedule
from extractors.sources.targets.target import Command, Target
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest, Recording

_REGION = "measured_region"
_SAME_WORK = 0.05  # a feature's usual tolerance, by which two passes' instructions may differ
# A forked child starts with a copy of its parent's counts, so the parent hands them in first.
_FORKS = ("_Fork", "fork", "vfork", "posix_spawn*")


class CallgrindSource(SimulatedSource):
    name = simulator = "callgrind"

    @staticmethod
    def trial(geometry: Geometry) -> Reason | None:
        """Why callgrind does not work. None if it does."""
        with tempfile.TemporaryDirectory() as name:
            logs = Path(name)
            wrapper = wrapper_for(geometry, "llc", logs)
            return valgrind.trial(wrapper, logs, lambda: totals(logs.glob("out.*"))["Ir"] > 0)

    def backend(self) -> Backend:
        return _Callgrind()

    def simulate(
        self, target: Target, schedule: Schedule, manifest: Manifest, open_run: OpenRun
    ) -> tuple[RunWriter, SimulatedRun]:
        """Runs the command once for each pass, and stops at the first that does not end well."""
        if not isinstance(target, Command):
            raise InputError(
                "Callgrind counts only a whole run, so it cannot leave out a start-up. "
                f"Use {argument('simulator', 'builtin')}."
            )
        recording = manifest.recording
        assert recording
        note(f"{self.plan.announcement()} Expect it to run 50 to 250 times slower.")
        run, started = open_run(), time.monotonic()
        first = self._run_pass("llc", target, schedule.duration, recording)
        seconds, counts = time.monotonic() - started, events("llc", first) if first["Ir"] else {}
        simulated = SimulatedRun(seconds, target.usage().user, counts)
        for which in self.passes[1:]:
            if not ended_well(recording, target):
                break
            later = self._run_pass(which, target, schedule.duration, recording)
            if not ended_well(recording, target):
                break
            if math.isclose(later["Ir"], first["Ir"], rel_tol=_SAME_WORK):
                counts |= events(which, later)
            else:
                self._leave_out(which, later["Ir"] / first["Ir"])
        run.trace.append(0, 0, 0, math.nan, self.rows_of(counts))
        return run, simulated

    def _run_pass(
        self, which: str, command: Command, duration: float, recording: Recording
    ) -> Counter[str]:
        if len(self.passes) > 1:
            note(f"Run {self.passes.index(which) + 1} of {len(self.passes)}: the {which} pass.")
        options = ["--trace-children=yes", *(f"--dump-before={name}" for name in _FORKS), "--"]
        with tempfile.TemporaryDirectory() as name:
            wrapper = wrapper_for(self.simulation.geometry, which, Path(name), *options)
            recording.ending = command.run(wrapper, duration)
            recording.failure = valgrind.trouble(Path(name))
            counted = totals(Path(name).glob("out.*"))
        if not (counted["Ir"] or recording.failure):
            recording.failure = "Valgrind wrote no counts. It cannot run this command"
        return counted

    def _leave_out(self, which: str, work: float) -> None:
        what = f"the {which} pass ran {work:.3g} times the instructions of the first"
        why = Reason("other_work", what, f"Use {argument('simulator', 'builtin')}, which runs once")
        alone = self.simulation.model_copy(update={"passes": ["llc"]}).meanings()
        with_it = self.simulation.model_copy(update={"passes": ["llc", which]}).meanings()
        lost = catalog.recipes(with_it, "", {}).keys() - catalog.recipes(alone, "", {}).keys()
        self.plan.gaps |= dict.fromkeys(lost, why)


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
