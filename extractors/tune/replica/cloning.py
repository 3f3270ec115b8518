"""Fits the replica kernel: regions from a model of its curves, corrected by measuring them."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

from extractors import catalog
from extractors.counters.simulation import Geometry
from extractors.fingerprint import Fingerprint, Params
from extractors.host import Host
from extractors.kernels import regions as spelling
from extractors.kernels.regions import ORDERS, PAGE, Region
from extractors.reasons import Reason
from extractors.store.fits import CurveError, Evaluation
from extractors.tune.goal import Goal
from extractors.tune.replica.locality import Figure, probe_of
from extractors.tune.replica.profile import MIB, Profile
from extractors.tune.replica.region_fit import (
    INSTRUCTIONS_A_CODE_LINE,
    INSTRUCTIONS_AN_ACCESS,
    RegionFit,
    Wish,
)
from extractors.tune.search import Strategy
from extractors.tune.surrogate import Proposals

SPEED_FEATURES = ("ipc", "dram_gbps_per_core")  # the first that a target has sets the speed
_MOST_EVALUATIONS, _LONGEST_BURST = 7, 8
_GOOD_ENOUGH = 0.5  # of a tolerance: room for the fresh measurement to differ
# A step is about as long as a reorder buffer, so misses overlap within one as in real code.
_STEP, _STEP_OVERHEAD, _ACCESSES_A_STEP = 400, 55, 27
_CROWDED = 500  # instructions in a thousand, spent on accesses and code
_INSTRUCTIONS_A_BRANCH, _MISSES_A_CALL = 3.7, 1.2
_CYCLES_A_SERIAL_INSTRUCTION = 2.3  # three, less what it would have cost in parallel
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


@dataclass
class _Core:
    """What a step does beside its accesses."""

    mispredictions: float  # per thousand instructions
    dependent_share: float
    burst: int = 1
    serial_share: float = 0  # of all instructions
    uncounted: float = 0  # instructions a step, as measured beyond the estimate


class Cloning(Strategy):
    measures_finalists = False  # only its speed is noisy, and each step has measured that

    def __init__(
        self,
        goal: Goal,
        profile: Profile,
        target: Fingerprint,
        caches: Geometry,
        host: Host,
        threads: int,
    ) -> None:
        self._goal, self._profile = goal, profile
        # Simulating the curves costs time for every line of the largest cache.
        working_set = max(profile.working_set(), caches.llc.bytes)
        self.curves_up_to = int(
            min(max(2 ** math.ceil(math.log2(working_set)), 64 * MIB), 256 * MIB)
        )
        most_bytes = min(max(4 * working_set, 256 * MIB), 2048 * MIB, host.free_bytes / 8 / threads)
        self._fit = RegionFit(self._wishes(caches, most_bytes), caches, most_bytes)
        self._speed = next((name for name in SPEED_FEATURES if name in goal.targets), "")
        self._fixed: Params = {
            "threads": threads,
            "pages": "small" if "dtlb_mpki" in profile.curves else "huge",
            "curves_up_to": self.curves_up_to,
        }
        self._own_dependent_share = _dependent_share_of(target)
        self._core = _Core(0, self._own_dependent_share)

    def _wishes(self, caches: Geometry, most_bytes: float) -> dict[Figure, Wish]:
        goal, wishes = self._goal, {}
        for name, curve in self._profile.curves.items():
            floor = _FLOORS * catalog.features()[name].floor
            for size, value in (each for each in curve.points if each[0] <= most_bytes / 2):
                slack = _CURVE_SLACK[name] * (
                    1 if self._profile.is_known(name, size) else _ASSUMED_SLACK
                )
                wishes[Figure(name, size)] = Wish(value, _CURVE_ERROR * slack * max(value, floor))
        for name, feature in goal.targets.items():
            if probe_of(Figure(name), caches) or catalog.features()[name].kind == "share":
                low, high = feature.target
                middle = (low + high) / 2
                allowance = (
                    goal.allowance(name, max(middle, catalog.features()[name].floor))
                    + (high - low) / 2
                )
                wishes[Figure(name)] = Wish(middle, allowance / 6 / feature.weight**0.5)
        return wishes

    def propose(self) -> Proposals:
        regions, core = self._fit.choose(self._profile), self._core
        if "branch_mpki" in self._goal.targets:
            calls = sum(
                each.rate / each.order.visits_a_page for each in regions if each.order.is_code
            )
            core.mispredictions = max(0, self._aim("branch_mpki") - _MISSES_A_CALL * calls) / 1.1
        if self._speed == "ipc":  # about where the chain starts to be what limits it
            core.serial_share = 0.08 / self._aim("ipc")
        best = math.inf
        for turn in range(_MOST_EVALUATIONS):
            (step,) = yield [self._params(regions)]
            if step.error:
                return
            counts = [name for name in self._goal.targets if name != self._speed]
            counts_are_met = all(self._goal.is_within(n, step.values, _GOOD_ENOUGH) for n in counts)
            loss = self._goal.loss(
                step.values | ({self._speed: self._aim(self._speed)} if self._speed else {})
            )
            is_settled = (turn > 0 and counts_are_met) or (turn > 2 and loss > 0.9 * best)
            if is_settled and (
                not self._speed or self._goal.is_within(self._speed, step.values, _GOOD_ENOUGH)
            ):
                return
            best, scale = min(best, loss), self._correct_length(step, regions)
            self._correct_branches(step, scale)
            self._correct_speed(step, trust=1 / (1 + turn / 4))
            if turn == 0 or not counts_are_met:
                regions = self._fit.polish(regions, self._surprises(step, regions, scale))

    def _aim(self, name: str) -> float:
        return sum(self._goal.targets[name].target) / 2

    def _step_length(self, regions: list[Region]) -> float:
        data = [each for each in regions if not each.order.is_code]
        busiest = max(
            sum(each.rate for each in data if each.is_written == kind) for kind in (False, True)
        )
        code = sum(each.rate for each in regions if each.order.is_code)
        spent = (
            INSTRUCTIONS_AN_ACCESS * sum(each.rate for each in data)
            + INSTRUCTIONS_A_CODE_LINE * code
        )
        longest = _STEP if spent < _CROWDED else 1000  # which spreads a step's own cost
        return min(
            longest,
            1000 * _ACCESSES_A_STEP / max(busiest, 1),
            14_000 / max(self._core.mispredictions, 1),
        )

    def _params(self, regions: list[Region]) -> Params:
        core, length = self._core, self._step_length(regions)
        each_step = [each._replace(rate=each.rate * length / 1000) for each in regions]
        if sum(each.rate for each in each_step if not each.order.is_code) < 0.2:
            each_step.append(Region(ORDERS["random"], PAGE, 0.5))  # figures are per access
        mispredictions = core.mispredictions * length / 1000
        spent = (
            _STEP_OVERHEAD + core.uncounted + _INSTRUCTIONS_A_BRANCH * math.ceil(2 * mispredictions)
        )
        spent += INSTRUCTIONS_AN_ACCESS * _slots(each_step, core)
        spent += sum(
            INSTRUCTIONS_A_CODE_LINE * each.rate for each in each_step if each.order.is_code
        )
        work = max(0, round(length - spent))
        knobs: Params = {
            "regions": spelling.text_of(
                sorted(each_step, key=lambda each: (each.order.is_code, each.bytes))
            ),
            "dependent_share": round(core.dependent_share, 4),
            "burst": core.burst,
            "work": work,
            "depth": round(min(1, core.serial_share * length / work), 4) if work else 0.0,
            "mispredictions": round(mispredictions, 6),
        }
        return knobs | self._fixed

    def _correct_length(self, step: Evaluation, regions: list[Region]) -> float:
        """Returns the factor by which its figures will rise at the length that was meant."""
        accesses = sum(
            each.rate
            for each in spelling.parse(str(step.params["regions"]))
            if not each.order.is_code
        )
        measured, meant = (
            step.values["instructions_per_access"] * accesses,
            self._step_length(regions),
        )
        shortened = min(measured - meant, float(step.params["work"]))
        self._core.uncounted += shortened
        return measured / (measured - shortened)

    def _surprises(
        self, step: Evaluation, regions: list[Region], scale: float
    ) -> dict[Figure, float]:
        found = {}
        for figure, modelled in self._fit.predict(regions).items():
            curve = step.curves.get(figure.name)
            if figure.size and curve and figure.size <= curve.points[-1][0]:
                found[figure] = scale * curve.at(figure.size) - modelled
            elif not figure.size and figure.name in step.values:
                is_share = catalog.features()[figure.name].kind == "share"
                found[figure] = (1 if is_share else scale) * step.values[figure.name] - modelled
        return found

    def _correct_branches(self, step: Evaluation, scale: float) -> None:
        if "branch_mpki" in self._goal.targets:
            gap = self._aim("branch_mpki") - scale * step.values["branch_mpki"]
            self._core.mispredictions = min(max(0, self._core.mispredictions + gap / 1.1), 100)

    def _correct_speed(self, step: Evaluation, trust: float) -> None:
        """By the depth of its work, and where that runs out, by how far its misses overlap."""
        if not (self._speed in step.values and "ipc" in step.values):
            return
        core, depth, work = self._core, float(step.params["depth"]), float(step.params["work"])
        # Bounded, since a neighbour can halve a reading.
        too_fast_by = trust * min(
            max(step.values[self._speed] / self._aim(self._speed) - 1, -0.25), 0.5
        )
        if too_fast_by < 0 and not (depth and work):
            core.serial_share = 0
            core.dependent_share = max(0, core.dependent_share + 3 * too_fast_by)
            has_room = work > 2 * core.burst * INSTRUCTIONS_AN_ACCESS + 20
            if has_room and too_fast_by < -0.05 and not core.dependent_share:
                core.burst = min(2 * core.burst, _LONGEST_BURST)
        elif too_fast_by > 0.1 and core.burst > 1:
            core.burst //= 2
        elif too_fast_by > 0 and (
            depth == 1 or not work or core.dependent_share < self._own_dependent_share
        ):
            core.dependent_share = min(1, core.dependent_share + too_fast_by)
        else:
            change = too_fast_by / step.values["ipc"] / _CYCLES_A_SERIAL_INSTRUCTION
            core.serial_share = min(max(0, core.serial_share + change), 1)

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


def _slots(regions: list[Region], core: _Core) -> int:
    """As the kernel rounds them up, for each kind of access."""
    data = [each for each in regions if not each.order.is_code]
    slots = math.ceil(sum(each.hops for each in data))
    for is_written in (False, True):
        alike = [each for each in data if each.is_written == is_written]
        dependent = core.dependent_share * sum(
            each.rate for each in alike if not each.order.is_prefetched
        )
        others = sum(each.rate for each in alike) - dependent
        slots += math.ceil(dependent) + math.ceil(others / core.burst) * core.burst
    return slots


def _dependent_share_of(target: Fingerprint) -> float:
    """Of its demand misses. With no word from the target, half."""
    values: Mapping[str, float] = {name: each.value for name, each in target.comparable.items()}
    if "dependent_miss_fraction" not in values:
        return 0.5
    demand = values.get("llc_demand_mpki", 0) / values["llc_mpki"] if values.get("llc_mpki") else 0
    return min(1, values["dependent_miss_fraction"] / (demand or 1))
