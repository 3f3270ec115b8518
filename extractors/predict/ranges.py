"""How far a predicted ratio of speeds may be off. The range is meant to hold four in five."""

import math
from dataclasses import dataclass
from functools import cached_property

from extractors.predict.doubts import IN_CYCLES, PARTS, Doubt, Part
from extractors.predict.machine import Machine
from extractors.predict.model import Outcome
from extractors.predict.workload import Demands

EIGHTY_PERCENT = 1.2816  # standard deviations
# These are standard deviations of log ratios. The first two are how far programs' real speeds on
# cloud hosts stray from the model, in their core time and their memory time.
_CORE_ERROR, _MEMORY_ERROR = 0.085, 0.18
_SHARE_ERROR = 0.3  # of the workload's own division of its time
_SHARING_ERROR = 0.5  # of the slowdown from other copies or a neighbour
_ONE_POINT_ERROR, _SLOPE_ERROR = 0.12, 0.35


@dataclass(frozen=True)
class Case:
    """A number of copies of the workload, on one host."""

    machine: Machine
    outcome: Outcome
    sharing_cost: float = 0  # the log of one copy's slowdown, from the others and a neighbour

    @cached_property
    def shares(self) -> dict[Part, float]:
        return self.outcome.shares()

    @cached_property
    def doubts(self) -> list[Doubt]:
        return self.machine.doubts(self.outcome.running[0] > 1 or self.machine.has_neighbour)

    def weight(self, parts: tuple[Part, ...]) -> float:
        """The share of the time that rests on them. Bandwidth counts as it nears its limit."""
        pressure = float(self.outcome.bandwidth_ns[0] / self.outcome.total_ns[0]) ** 2
        shares = self.shares | {"dram_bandwidth": max(self.shares["dram_bandwidth"], pressure)}
        return min(1, sum(shares[part] for part in parts))

    @property
    def guessed_share(self) -> float:
        guessed = {part for each in self.doubts if each.is_guess for part in each.parts}
        return sum(self.shares[part] for part in guessed)

    @cached_property
    def own_error(self) -> float:
        in_cycles = self.weight(IN_CYCLES)
        doubts = (self.weight(each.parts) * each.error for each in self.doubts)
        return math.hypot(in_cycles * _CORE_ERROR, (1 - in_cycles) * _MEMORY_ERROR, *doubts)


def error_of(case: Case, baseline: Case, workload: Demands, is_same_host: bool) -> float:
    """An error in a part that both spend the same share on cancels in their ratio."""
    moved = {part: case.shares[part] - baseline.shares[part] for part in PARTS}
    share_error = _SHARE_ERROR if workload.has_curve else 2 * _SHARE_ERROR
    errors = [share_error * each for each in moved.values()]
    errors.append(_SHARING_ERROR * case.sharing_cost)
    if is_same_host:
        errors += [each.error * sum(moved[part] for part in each.parts) for each in case.doubts]
    else:
        errors += [case.own_error, baseline.own_error]
    if not workload.has_curve:
        growth = math.log(case.outcome.llc_bytes[0] / baseline.outcome.llc_bytes[0])
        in_dram = max(each.weight(("dram_latency", "dram_bandwidth")) for each in (case, baseline))
        errors += [_SLOPE_ERROR * growth * in_dram, 0 if is_same_host else _ONE_POINT_ERROR]
    return math.hypot(*errors)
