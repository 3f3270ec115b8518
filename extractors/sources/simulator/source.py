"""What is the same for every simulator: its plan, a sweep's points, and a recording's runs."""

import math
from collections.abc import Sequence
from contextlib import closing, nullcontext
from typing import ClassVar

from extractors.base.caller import Progress, Stage, argument
from extractors.base.errors import HostError, InputError
from extractors.base.reasons import Reason
from extractors.kernels.points import Point, codes_for
from extractors.model import catalog
from extractors.model.counters.plan import CounterPlan
from extractors.model.counters.simulation import Simulation, Simulator
from extractors.model.host import Host
from extractors.model.trace import Row, rows_of
from extractors.sources.simulator import points, valgrind
from extractors.sources.simulator.native_run import time_natively
from extractors.sources.simulator.points import Backend, Counts
from extractors.sources.simulator.same_work import SimulatedRun
from extractors.sources.source import (
    CounterSource,
    OpenRun,
    Request,
    Schedule,
    follows_from,
    with_software_events,
)
from extractors.sources.targets.repeated_input import repeated_input
from extractors.sources.targets.target import Target
from extractors.store import folder
from extractors.store.folder import RunWriter
from extractors.store.manifest import Manifest

REPEAT_OF = {"llc": -1, "l2": -2, "tlb": -3}  # each pass's, in a sweep's trace
_SECONDS_A_POINT, _SECONDS_A_FLOP, _SECONDS_TO_START = 0.2, 5e-9, 3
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
            stands_in=any(each.code == "no_builtin" for each in passed_over),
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
            tasks = [points.task_for(n, which, timed[n], manifest, backend) for n, which in wanted]
            codes = codes_for(task.point for task in tasks)
            pool = points.Pool(backend, self.simulation, manifest, codes)
            with closing(pool.run(tasks)) as results:
                for done, (task, counts) in enumerate(results, 1):
                    run.trace.append(
                        task.index, REPEAT_OF[task.which], 0, math.nan, self.rows_of(counts)
                    )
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
        if not (command := target.command):
            raise InputError("Valgrind cannot attach to what is running. Simulate a command.")
        valgrind.check_can_run(command.words[0])
        is_timed = "time" in self.request.settings.extra_passes
        with repeated_input(command) if is_timed or len(self.passes) > 1 else nullcontext():
            run, simulated = self.simulate(target, schedule, manifest, open_run)
            if is_timed:
                time_natively(target, schedule, manifest, simulated)
        return run

    def simulate(
        self, target: Target, schedule: Schedule, manifest: Manifest, open_run: OpenRun
    ) -> tuple[RunWriter, SimulatedRun]:
        raise NotImplementedError

    def rows_of(self, counts: Counts) -> list[Row]:
        """Without the event that a stand-in cannot be trusted for."""
        unwanted = "sim.branch_misses" if self.simulation.stands_in else ""
        return rows_of({event: count for event, count in counts.items() if event != unwanted})


def _gap(feature: str, simulation: Simulation, for_a_pmu: str) -> Reason:
    """Why the feature will be missing, if it is."""

    def is_given_by(passes: list[str]) -> bool:
        events = simulation.model_copy(update={"passes": passes}).meanings()
        return feature in catalog.recipes({*events, *catalog.CLOCKS, "model_cycles"}, "", {})

    spec = catalog.features()[feature]
    if feature == "branch_mpki" and simulation.stands_in:
        what = "callgrind stands in, and its predictor misses up to ten times as often as a core's"
        return Reason("needs_builtin", what, "`perfprint doctor` says what the built-in one lacks")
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
