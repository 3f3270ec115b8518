"""What is the same for every simulator: its plan, a sweep's points, and the native run."""

import math
import statistics
import time
from collections.abc import Sequence
from contextlib import closing
from typing import ClassVar

from extractors import catalog
from extractors.caller import Progress, Stage, argument, note
from extractors.counters.plan import CounterPlan
from extractors.counters.simulation import Simulation, Simulator
from extractors.errors import HostError, InputError
from extractors.harness import build
from extractors.host import Host
from extractors.kernels.points import Point, codes_for
from extractors.reasons import Reason
from extractors.sources import clock, simulated_points, valgrind
from extractors.sources.simulated_points import Backend
from extractors.sources.source import (
    CounterSource,
    Request,
    Schedule,
    follows_from,
    with_software_events,
)
from extractors.sources.targets import Target
from extractors.store import folder
from extractors.store.folder import RunWriter
from extractors.store.manifest import SHORTEST_TIMED_SECONDS, Manifest, NativeRun, Recording
from extractors.trace import rows_of

REPEAT_OF = {"llc": -1, "l2": -2, "tlb": -3}  # each pass's, in a sweep's trace
_SECONDS_A_POINT, _SECONDS_A_FLOP, _SECONDS_TO_START = 0.2, 5e-9, 3
_MOST_NATIVE_RUNS, _SECONDS_OF_NATIVE_RUNS = 9, 2
_WHEN_NOTHING_IS_COUNTED = {
    "per_dram_byte": "nothing reaches DRAM",
    "per_llc_access": "almost nothing misses the L2, so almost nothing reaches the LLC",
    "per_llc_miss": "too few loads miss the LLC to tell",
}


class SimulatedSource(CounterSource):
    mode, gives = "simulate", "simulated"
    simulator: ClassVar[Simulator]

    @classmethod
    def is_candidate(cls, request: Request) -> bool:
        return super().is_candidate(request) and request.settings.simulator in (None, cls.simulator)

    @classmethod
    def obstacle(cls, valgrind_version: str) -> Reason | None:
        return None

    @classmethod
    def make_plan(
        cls, request: Request, host: Host, passed_over: Sequence[Reason]
    ) -> CounterPlan | Reason:
        if not (version := valgrind.version()):
            return Reason("no_valgrind", "Valgrind is not installed", valgrind.INSTALL)
        if obstacle := cls.obstacle(version):
            return Reason(
                "no_builtin",
                obstacle.what,
                obstacle.remedy,
                f"use {argument('simulator', 'callgrind')}",
            )
        geometry = valgrind.geometry_of(host, request.settings.llc_size)
        passes = [each for each in REPEAT_OF if each in ("llc", *request.settings.extra_passes)]
        if geometry.llc.bytes < geometry.l2.bytes:
            passes = [each for each in passes if each != "l2"]
        simulation = Simulation(
            simulator=cls.simulator,
            valgrind=version,
            geometry=geometry,
            passes=passes,
            length=request.simulated_length,
        )
        reason, remedy = "that was asked for", f"Use {argument('counters', 'pmu')}"
        if no_pmu := next((each for each in passed_over if each.code != "no_builtin"), None):
            reason, remedy = f"{no_pmu.what}, and Valgrind is installed", no_pmu.remedy
        for each in (each for each in passed_over if each.code == "no_builtin"):
            reason += f". Callgrind stands in: {each.what}. {each.remedy}"
        meanings = simulation.meanings()
        wanted = [*catalog.countable_features(), *catalog.recipes(meanings, "", {})]
        plan = CounterPlan(
            mode="simulate",
            reason=reason,
            simulation=simulation,
            meanings=meanings,
            gaps={name: _gap(name, simulation, remedy) for name in wanted},
        )
        return with_software_events(plan, request)

    @property
    def simulation(self) -> Simulation:
        assert self.plan.simulation
        return self.plan.simulation

    def counts(self, feature: str) -> bool:
        return follows_from(self.plan.meanings, feature)

    def backend(self) -> Backend:
        raise NotImplementedError

    @property
    def passes(self) -> list[str]:
        """One for each run that it takes."""
        return self.simulation.passes

    def _simulates(self, point: Point) -> bool:
        return not point.model.why_not_simulated(point.params, self.plan.asked_for)

    def expected_seconds(self, points: list[Point]) -> float:
        each_pass = sum(
            _SECONDS_A_POINT + _SECONDS_A_FLOP * point.model.flops(point.params)
            for point in filter(self._simulates, points)
        )
        return each_pass * len(self.passes) / len(self.host.cpus) + _SECONDS_TO_START

    def count_points(self, run: RunWriter, progress: Progress) -> None:
        manifest, stored = run.manifest, folder.read_trace(run.path, run.manifest)
        timed = {int(label): each for label, each in stored.by_point().items()}
        wanted = [
            (index, which)
            for which in self.passes
            for index, point in enumerate(manifest.points)
            if self._simulates(point) and index in timed
            if REPEAT_OF[which] not in timed[index].repeat
        ]
        progress(Stage("Simulating"), 0, len(wanted))
        try:
            backend = self.backend()
            tasks = [
                simulated_points.task_for(n, which, timed[n], manifest, backend)
                for n, which in wanted
            ]
            codes = codes_for(task.point for task in tasks)
            pool = simulated_points.Pool(backend, self.simulation, self.host, manifest.seed, codes)
            with closing(pool.run(tasks)) as results:
                for done, (task, counts) in enumerate(results, 1):
                    run.trace.append(
                        task.index, REPEAT_OF[task.which], 0, math.nan, rows_of(counts)
                    )
                    progress("Simulating", done, len(tasks))
        except (HostError, InputError) as error:
            if self.plan.asked_for:
                raise
            # Nobody asked for it, so its failure does not cost the timings.
            manifest.warnings.append(str(error))
            self.plan.gaps = dict.fromkeys(self.plan.gaps, "the simulation failed")

    def time_natively(self, target: Target, schedule: Schedule, manifest: Manifest) -> None:
        """Runs the command again, if that was asked for and its simulation ended well."""
        recording = manifest.recording
        assert recording and target.command
        if "time" not in self.request.settings.extra_passes or not _ended_well(recording, target):
            return
        note("Running it again natively, for its time.")
        harness, target.command.wrapper = build.build().command, []
        runs: list[NativeRun] = []
        clocks = [clock.measure_ghz(harness, self.host)]
        while not runs or _is_worth_repeating(runs):
            if len(runs) == 1:
                note("One short run is a poor measure, so it runs a few more times.")
            if not (run := _timed(target, schedule, recording)):
                return
            runs.append(run)
            clocks.append(clock.measure_ghz(harness, self.host))
        recording.native = sorted(runs, key=lambda each: each.user_seconds)[(len(runs) - 1) // 2]
        manifest.clock_ghz = statistics.median(clocks)


def _ended_well(recording: Recording, target: Target) -> bool:
    return recording.ending == "ended" and not (recording.failure or target.failure())


def _is_worth_repeating(runs: list[NativeRun]) -> bool:
    can_be_timed = runs[0].user_seconds >= SHORTEST_TIMED_SECONDS
    has_time = sum(each.seconds for each in runs) < _SECONDS_OF_NATIVE_RUNS
    return can_be_timed and has_time and len(runs) < _MOST_NATIVE_RUNS


def _timed(target: Target, schedule: Schedule, recording: Recording) -> NativeRun | None:
    assert target.command
    with closing(target):
        try:
            target.get_ready()
        except HostError as error:
            recording.failure = f"its native run stopped before the load. {error}".rstrip(".")
            return None
        before, started = target.command.cpu_time(), time.monotonic()
        target.start()
        recording.ending = target.wait(schedule.duration)
        seconds, after = time.monotonic() - started, target.command.cpu_time()
    if not _ended_well(recording, target):
        return None
    user, system = after.user - before.user, after.system - before.system
    return NativeRun(seconds=seconds, user_seconds=user, system_seconds=system)


def _gap(feature: str, simulation: Simulation, for_a_pmu: str) -> Reason:
    """Why the feature will be missing, if it is."""

    def is_given_by(passes: list[str]) -> bool:
        events = simulation.model_copy(update={"passes": passes}).meanings()
        return feature in catalog.recipes({*events, *catalog.CLOCKS, "model_cycles"}, "", {})

    spec = catalog.features()[feature]
    if not is_given_by([*REPEAT_OF]):
        return Reason("needs_pmu", "it needs a PMU, and is never simulated", for_a_pmu)
    if not is_given_by(simulation.passes):
        lacking = "l2" if is_given_by(["llc", "l2"]) else "tlb"
        if lacking == "l2" and simulation.geometry.llc.bytes < simulation.geometry.l2.bytes:
            return Reason("llc_too_small", "the simulated LLC is smaller than the L2")
        remedy = f"Add {argument('extra_passes', lacking)}"
        return Reason("needs_pass", "it takes another simulation pass", remedy)
    remedy = f"Add {argument('extra_passes', 'time')}"
    if spec.scale == "per_cycle":
        return Reason(
            "needs_pass", "cycles need a PMU, and are never simulated", f"{remedy} for an estimate"
        )
    if spec.needs_native_time:
        return Reason("needs_pass", "a rate needs the time of a native run", remedy)
    return Reason(
        "no_counts", _WHEN_NOTHING_IS_COUNTED.get(spec.scale, "the simulation did not finish")
    )
