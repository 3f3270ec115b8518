"""Fits the replica kernel: regions from a model of its curves, corrected by measuring them."""

import math
import statistics
from collections.abc import Mapping
from itertools import groupby

from extractors.base.reasons import Reason
from extractors.match.miss_curves import MIB, MissCurves
from extractors.model import catalog
from extractors.model.counters.simulation import Geometry
from extractors.model.fingerprint import Fingerprint, Params
from extractors.model.host import Host
from extractors.store.fits import CurveError, Evaluation
from extractors.tune.goal import Goal
from extractors.tune.replica.locality import Figure, probe_of
from extractors.tune.replica.region_fit import (
    FitTarget,
    RegionFit,
)
from extractors.tune.replica.step import Step
from extractors.tune.search import Strategy
from extractors.tune.surrogate import Proposals

SPEED_FEATURES = ("ipc", "dram_gbps_per_core")  # the first that a target has sets the speed
_MOST_EVALUATIONS = 7
_GOOD_ENOUGH = 0.5  # of a tolerance: room for the fresh measurement to differ
_MISSES_A_CALL, _MISSES_A_MISPREDICTION = 1.2, 1.1
_LEAST_REACH, _MOST_REACH = 64 * MIB, 256 * MIB
_LEAST_REGION_LIMIT, _MOST_REGION_LIMIT = 256 * MIB, 2048 * MIB
# A curve's point may be off by this share, times its kind's slack, and never counts below a floor.
_CURVE_ERROR, _ASSUMED_SLACK, _FLOORS = 0.04, 5, 4
_NEAR, _FLOORS_IN_A_VERDICT = 0.25, 8
_CURVE_SLACK = {
    "llc_mpki": 1,
    "llc_demand_mpki": 2,
    "dram_bytes_per_ki": 3,
    "l1i_mpki": 4,
    "dtlb_mpki": 4,
}


class ReplicaFitter(Strategy):
    measures_finalists = False  # only its speed is noisy, and each step has measured that

    def __init__(
        self,
        goal: Goal,
        profile: MissCurves,
        target: Fingerprint,
        caches: Geometry,
        host: Host,
    ) -> None:
        self._goal, self._profile = goal, profile
        working_set = 2 ** math.ceil(math.log2(max(profile.working_set(), caches.llc.bytes)))
        # Simulating the curves costs time for every line of the largest cache.
        reach = min(max(working_set, _LEAST_REACH), _MOST_REACH)
        most_bytes = min(
            max(4 * working_set, _LEAST_REGION_LIMIT), _MOST_REGION_LIMIT, host.free_bytes / 8
        )
        self._fit = RegionFit(self._wishes(caches, most_bytes), caches, most_bytes)
        self._speed = next((name for name in SPEED_FEATURES if name in goal.targets), "")
        self._fixed: Params = {
            "threads": 1,
            "pages": "small" if "dtlb_mpki" in profile.curves else "huge",
            "curves_up_to": reach,
        }
        self._dependent_share = _dependent_share_of(target)

    def _wishes(self, caches: Geometry, most_bytes: float) -> dict[Figure, FitTarget]:
        goal, wishes = self._goal, {}
        for name, curve in self._profile.curves.items():
            floor = _FLOORS * catalog.features()[name].floor
            for size, value in (each for each in curve.points if each[0] <= most_bytes / 2):
                slack = _CURVE_SLACK[name] * (
                    1 if self._profile.is_known(name, size) else _ASSUMED_SLACK
                )
                wishes[Figure(name, size)] = FitTarget(
                    value, _CURVE_ERROR * slack * max(value, floor)
                )
        for name, feature in goal.targets.items():
            if probe_of(Figure(name), caches) or catalog.features()[name].kind == "share":
                low, high = feature.target
                middle = (low + high) / 2
                allowance = (
                    goal.allowance(name, max(middle, catalog.features()[name].floor))
                    + (high - low) / 2
                )
                wishes[Figure(name)] = FitTarget(middle, allowance / 6 / feature.weight**0.5)
        return wishes

    def propose(self) -> Proposals:
        goal, step, best = self._goal, self._first_step(), math.inf
        counts = [name for name in goal.targets if name != self._speed]
        as_if_in_time = {self._speed: self._aim(self._speed)} if self._speed else {}
        for turn in range(_MOST_EVALUATIONS):
            (measured,) = yield [step.knobs() | self._fixed]
            if measured.error:
                return
            unmet = [
                name
                for name in goal.targets
                if not goal.is_within(name, measured.values, _GOOD_ENOUGH)
            ]
            counts_are_met = not {*counts} & {*unmet}
            loss = goal.loss(measured.values | as_if_in_time)
            # The first is never the last, since its curves have not been corrected yet.
            is_settled = (turn > 0 and counts_are_met) or (turn > 2 and loss > 0.9 * best)
            if is_settled and self._speed not in unmet:
                return
            best, scale = min(best, loss), step.correct_length(measured)
            self._correct_branches(step, measured, scale)
            self._correct_speed(step, measured, trust=1 / (1 + turn / 4))
            if turn == 0 or not counts_are_met:
                step.regions = self._fit.polish(
                    step.regions, self._surprises(step, measured, scale)
                )

    def _aim(self, name: str) -> float:
        return sum(self._goal.targets[name].target) / 2

    def _first_step(self) -> Step:
        step = Step(self._fit.choose(self._profile), self._dependent_share)
        if "branch_mpki" in self._goal.targets:
            code = (each for each in step.regions if each.order.is_code)
            of_calls = _MISSES_A_CALL * sum(each.rate / each.order.visits_a_page for each in code)
            step.mispredictions = (
                max(0, self._aim("branch_mpki") - of_calls) / _MISSES_A_MISPREDICTION
            )
        if self._speed == "ipc":  # a chain that takes a quarter of the time
            step.serial_share = 0.08 / max(self._aim("ipc"), 0.08)
        return step

    def _surprises(self, step: Step, measured: Evaluation, scale: float) -> dict[Figure, float]:
        found = {}
        for figure, modelled in self._fit.predict(step.regions).items():
            curve = measured.curves.get(figure.name)
            if figure.size and curve and figure.size <= curve.points[-1][0]:
                found[figure] = scale * curve.at(figure.size) - modelled
            elif not figure.size and figure.name in measured.values:
                is_share = catalog.features()[figure.name].kind == "share"
                found[figure] = (1 if is_share else scale) * measured.values[figure.name] - modelled
        return found

    def _correct_branches(self, step: Step, measured: Evaluation, scale: float) -> None:
        if "branch_mpki" in self._goal.targets:
            gap = self._aim("branch_mpki") - scale * measured.values["branch_mpki"]
            step.mispredictions = min(
                max(0, step.mispredictions + gap / _MISSES_A_MISPREDICTION), 100
            )

    def _correct_speed(self, step: Step, measured: Evaluation, trust: float) -> None:
        """By a bounded amount, since a neighbour can halve one reading."""
        if not {self._speed, "ipc"} <= measured.values.keys():
            return
        ratio = measured.values[self._speed] / max(self._aim(self._speed), 1e-9)
        if ratio > 1:
            step.slow_down(trust * min(ratio - 1, 0.5), measured)
        else:
            step.speed_up(trust * min(1 - ratio, 0.25), measured)

    def limits(self, final: Evaluation) -> dict[str, Reason]:
        params, found = final.params, {}
        for name in (
            name for name in self._goal.targets if not self._goal.is_within(name, final.values)
        ):
            is_high = final.values.get(name, 0) > self._aim(name)
            if name == self._speed and is_high and params["dependent_share"] == 1:
                found[name] = (
                    f"{name} goes no lower: every scattered access already waits for the last"
                )
            elif name == self._speed and not (
                is_high or params["depth"] or params["dependent_share"]
            ):
                found[name] = f"{name} goes no higher on this host, even when its misses overlap"
            elif name == self._speed:
                continue  # the host's speed moved
            elif name == "branch_mpki" and is_high and not params["mispredictions"]:
                found[name] = f"{name} goes no lower: the jumps into its code are mispredicted too"
            elif not params["work"] and not is_high:
                found[name] = f"{name} goes no higher: its accesses already take every instruction"
            else:
                found[name] = (
                    f"{name} cannot be met together with the other features and the curves"
                )
        return {name: Reason("beyond_the_proxy", why) for name, why in found.items()}

    @property
    def assumptions(self) -> list[str]:
        return self._profile.assumptions

    def _errors(self, final: Evaluation, name: str) -> dict[float, float]:
        """By size, wherever the target gave a value and the replica's was simulated."""
        own, floor = final.curves.get(name), _FLOORS_IN_A_VERDICT * catalog.features()[name].floor
        return {
            size: abs(own.at(size) - value) / max(value, floor)
            for size, value in self._profile.curves[name].points
            if own and self._profile.is_known(name, size) and size <= own.points[-1][0]
        }

    def curve_errors(self, final: Evaluation) -> dict[str, CurveError]:
        errors = {name: [*self._errors(final, name).values()] for name in self._profile.curves}
        return {
            name: CurveError(median=statistics.median(each), worst=max(each))
            for name, each in errors.items()
            if len(each) > 1
        }

    def checked_llc_bytes(self, final: Evaluation) -> tuple[int, int] | None:
        """The longest run of sizes at which its misses were near the target's."""
        errors = self._errors(final, "llc_mpki")
        runs = [
            [*run]
            for is_near, run in groupby(errors, lambda size: errors[size] <= _NEAR)
            if is_near
        ]
        longest = max(runs, key=len, default=None)
        return (int(longest[0]), int(longest[-1])) if longest else None


def _dependent_share_of(target: Fingerprint) -> float:
    """Of its demand misses. With no word from the target, half."""
    values: Mapping[str, float] = {name: each.value for name, each in target.comparable.items()}
    if "dependent_miss_fraction" not in values:
        return 0.5
    demand = values.get("llc_demand_mpki", 0) / values["llc_mpki"] if values.get("llc_mpki") else 0
    return min(1, values["dependent_miss_fraction"] / (demand or 1))
