"""Simulated counts, from Valgrind's callgrind."""

import math
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from extractors import catalog
from extractors.caller import Progress, Stage, argument, note
from extractors.counters.plan import CounterPlan
from extractors.counters.simulation import PASS_OF, Simulation
from extractors.errors import HostError, InputError
from extractors.host import Host
from extractors.kernels.points import Point, codes_for
from extractors.reasons import Reason
from extractors.sources import simulated_points, valgrind
from extractors.sources.source import (
    CounterSource,
    OpenRun,
    Request,
    Schedule,
    follows_from,
    with_software_events,
)
from extractors.sources.targets import Command, Target
from extractors.store import folder
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest, Recording
from extractors.trace import Row, Series

_REPEAT_OF = {"llc": -1, "l2": -2, "tlb": -3}  # in a sweep's trace
_SECONDS_A_POINT, _SECONDS_A_FLOP, _SECONDS_TO_START = 0.2, 5e-9, 3
# A forked child starts with a copy of its parent's counts, so the parent hands them in first.
_FORKS = ("_Fork", "fork", "vfork", "posix_spawn*")
_WHEN_NOTHING_IS_COUNTED = {
    "per_dram_byte": "nothing reaches DRAM",
    "per_llc_access": "almost nothing misses the L2, so almost nothing reaches the LLC",
}


class CallgrindSource(CounterSource):
    name, mode, gives = "callgrind", "simulate", "simulated"

    @classmethod
    def make_plan(
        cls, request: Request, host: Host, passed_over: Sequence[Reason]
    ) -> CounterPlan | Reason:
        geometry = valgrind.geometry_of(host, request.settings.llc_size)
        if not (version := valgrind.version()):
            return Reason("no_valgrind", "Valgrind is not installed", valgrind.INSTALL)
        passes = [each for each in _REPEAT_OF if each in ("llc", *request.settings.extra_passes)]
        if geometry.llc.bytes < geometry.l2.bytes:
            passes = [each for each in passes if each != "l2"]
        simulation = Simulation(
            valgrind=version, geometry=geometry, passes=passes, length=request.simulated_length
        )
        reason, remedy = "that was asked for", f"Use {argument('counters', 'pmu')}"
        if passed_over:
            reason, remedy = (
                f"{passed_over[0].what}, and Valgrind is installed",
                passed_over[0].remedy,
            )
        plan = CounterPlan(
            mode="simulate",
            reason=reason,
            simulation=simulation,
            meanings=simulation.meanings(),
            gaps={name: _gap(name, simulation, remedy) for name in catalog.countable_features()},
        )
        return with_software_events(plan, request)

    @property
    def _simulation(self) -> Simulation:
        assert self.plan.simulation
        return self.plan.simulation

    def counts(self, feature: str) -> bool:
        return follows_from(self.plan.meanings, feature)

    def _simulates(self, point: Point) -> bool:
        return not point.model.why_not_simulated(point.params, self.plan.asked_for)

    def expected_seconds(self, points: list[Point]) -> float:
        each_pass = sum(
            _SECONDS_A_POINT + _SECONDS_A_FLOP * point.model.flops(point.params)
            for point in filter(self._simulates, points)
        )
        return each_pass * len(self._simulation.passes) / len(self.host.cpus) + _SECONDS_TO_START

    def count_points(self, run: RunWriter, progress: Progress) -> None:
        manifest, stored = run.manifest, folder.read_trace(run.path, run.manifest)
        timed = {int(label): each for label, each in stored.by_point().items()}
        tasks = [
            simulated_points.task_for(index, which, timed[index], manifest)
            for which in self._simulation.passes
            for index, point in enumerate(manifest.points)
            if self._simulates(point) and index in timed
            if _REPEAT_OF[which] not in timed[index].repeat
        ]
        progress(Stage("Simulating"), 0, len(tasks))
        try:
            codes = codes_for(task.point for task in tasks)
            simulator = simulated_points.Simulator(
                self._simulation, self.host, manifest.seed, codes
            )
            with closing(simulator.run(tasks)) as results:
                for done, (task, counts) in enumerate(results, 1):
                    run.trace.append(task.index, _REPEAT_OF[task.which], 0, math.nan, _rows(counts))
                    progress("Simulating", done, len(tasks))
        except (HostError, InputError) as error:
            if self.plan.asked_for:
                raise
            # Nobody asked for it, so its failure does not cost the timings.
            manifest.warnings.append(str(error))
            self.plan.gaps = dict.fromkeys(self.plan.gaps, "the simulation failed")

    def record(
        self, target: Target, schedule: Schedule, manifest: Manifest, open_run: OpenRun
    ) -> RunWriter:
        """Runs the command once for each pass, and stops at the first that does not end well."""
        if not isinstance(target, Command):
            raise InputError("Valgrind cannot attach to what is running. Simulate a command.")
        recording, passes = manifest.recording, self._simulation.passes
        assert recording
        note(f"Simulating {self._simulation.geometry}. Expect it to run 50 times slower.")
        run, is_timed = open_run(), "time" in self.request.settings.extra_passes
        rows, seconds, total = [], math.nan, len(passes) + is_timed
        for number, which in enumerate(passes, 1):
            if total > 1:
                note(f"Run {number} of {total}: the {which} pass.")
            counts = self._simulate(which, target, schedule.duration, recording)
            is_whole = recording.ending == "ended" and not (target.exit_status or recording.failure)
            if is_whole or number == 1:  # a later pass cut short would not match the first
                rows += _rows(counts)
            if not is_whole:
                break
        if is_timed and is_whole:
            note(f"Run {total} of {total}: native, for its time.")
            started = time.monotonic()
            recording.ending = target.run((), schedule.duration)
            if recording.ending == "ended" and not target.exit_status:
                seconds = time.monotonic() - started
        run.trace.append(0, 0, 0, seconds, rows)
        return run

    def _simulate(
        self, which: str, command: Command, duration: float, recording: Recording
    ) -> dict[str, float]:
        options = ["--trace-children=yes", *(f"--dump-before={name}" for name in _FORKS)]
        levels = valgrind.levels(self._simulation.geometry, which)
        with tempfile.TemporaryDirectory() as name:
            wrapper = valgrind.command(levels, Path(name), *options)
            recording.ending = command.run([*wrapper, "--"], duration)
            recording.failure = valgrind.trouble(Path(name))
            totals = valgrind.totals(Path(name).glob("out.*"))
        if totals["Ir"]:
            return valgrind.events(which, totals)
        recording.failure = (
            recording.failure or "Valgrind wrote no counts. It cannot run this command"
        )
        return {}


def _rows(counts: dict[str, float]) -> list[Row]:
    return [Row(Series(event), value) for event, value in counts.items()]


def _gap(feature: str, simulation: Simulation, for_a_pmu: str) -> Reason:
    """Why the feature will be missing, if it is."""
    spec = catalog.features()[feature]
    recipe = catalog.recipes({*valgrind.EVENTS, *catalog.CLOCKS}, "", {}).get(feature)
    if not recipe:
        return Reason("needs_pmu", "it needs a PMU, and is never simulated", for_a_pmu)
    lacking = {PASS_OF.get(event, "llc") for event in recipe.events} - {*simulation.passes}
    if "l2" in lacking and simulation.geometry.llc.bytes < simulation.geometry.l2.bytes:
        return Reason("llc_too_small", "the simulated LLC is smaller than the L2")
    if lacking:
        remedy = f"Add {argument('extra_passes', min(lacking))}"
        return Reason("needs_pass", "it takes another simulation pass", remedy)
    if spec.needs_native_time:
        remedy = f"Add {argument('extra_passes', 'time')}"
        return Reason("needs_pass", "a rate needs the time of a native run", remedy)
    return Reason(
        "no_counts", _WHEN_NOTHING_IS_COUNTED.get(spec.scale, "the simulation did not finish")
    )
