"""How far a predicted ratio of speeds may be off. The range is meant to hold four in five."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from extractors.predict import model
from extractors.predict.assumptions import IN_CYCLES, PARTS, Assumption, Part
from extractors.predict.host_model import HostModel
from extractors.predict.model import Outcome
from extractors.predict.workload import WorkloadModel

_EIGHTY_PERCENT = 1.2816  # standard deviations
# These are standard deviations of log ratios. The first two are how far programs' real speeds on
# cloud hosts stray from the model, in their core time and their memory time.
_CORE_ERROR, _MEMORY_ERROR = 0.085, 0.18
_SHARE_ERROR = 0.3  # of the workload's own division of its time
_SHARING_ERROR = 0.5  # of the slowdown from other copies or a neighbour
_ONE_POINT_ERROR, _SLOPE_ERROR = 0.12, 0.35


@dataclass(frozen=True)
class Case:
    """A number of copies of the workload, on one host."""

    workload: WorkloadModel
    machine: HostModel
    copies: int = 1

    @cached_property
    def outcome(self) -> Outcome:
        return model.run(self.workload, self.machine, self.copies)

    @property
    def speed(self) -> float:
        return float(self.outcome.speed[0])

    @cached_property
    def alone(self) -> "Case":
        """One copy on the same host, with no neighbour."""
        if self.copies == 1 and not self.machine.has_neighbour:
            return self
        return Case(self.workload, replace(self.machine, has_neighbour=False))

    @cached_property
    def size_effects(self) -> tuple[float, float]:
        """The log of its change in speed, with each assumed cache size at its least and most."""
        caches = self.machine.caches

        def effect(end: int) -> float:
            sizes = caches.bytes | {level: ends[end] for level, ends in caches.limits.items()}
            machine = replace(self.machine, caches=replace(caches, bytes=sizes))
            return math.log(replace(self, machine=machine).speed / self.speed)

        return (effect(0), effect(1)) if caches.limits else (0, 0)

    @cached_property
    def shares(self) -> dict[Part, float]:
        return self.outcome.shares()

    @cached_property
    def doubts(self) -> list[Assumption]:
        return self.machine.doubts(self.outcome.running[0] > 1 or self.machine.has_neighbour)

    def weight(self, parts: tuple[Part, ...]) -> float:
        """The share of the time that rests on them. Bandwidth counts as it nears its limit."""
        pressure = float(self.outcome.bandwidth_ns[0] / self.outcome.total_ns[0]) ** 2
        shares = self.shares | {"dram_bandwidth": max(self.shares["dram_bandwidth"], pressure)}
        return min(1, sum(shares[part] for part in parts))

    @property
    def guessed_share(self) -> float:
        guessed = {part for each in self.doubts if each.is_guess for part in each.parts}
        return max(sum(self.shares[part] for part in guessed), self._share_in_assumed_sizes)

    @property
    def unmeasured_share(self) -> float:
        """Of the time, that rests on figures whose measurement failed."""
        share = sum(self.shares[part] for part in self.machine.unmeasured_parts)
        lacks_size = "llc_size" in self.machine.figures.missing
        return max(share, self._share_in_assumed_sizes if lacks_size else 0)

    @property
    def _share_in_assumed_sizes(self) -> float:
        least, most = self.size_effects
        return 1 - math.exp(least - most)

    @cached_property
    def own_error(self) -> float:
        in_cycles = self.weight(IN_CYCLES)
        doubts = (self.weight(each.parts) * each.error for each in self.doubts)
        return math.hypot(in_cycles * _CORE_ERROR, (1 - in_cycles) * _MEMORY_ERROR, *doubts)


def range_of(
    case: Case, baseline: Case, is_same_host: bool, limits: tuple[float, float]
) -> tuple[float, float]:
    """Of its speed over the baseline's. `limits` are what is possible for one copy alone."""
    speed = case.speed / baseline.speed
    width = _EIGHTY_PERCENT * _error_of(case, baseline, is_same_host)
    down, up = _from_assumed_sizes(case, baseline, is_same_host)
    low, high = speed / math.exp(math.hypot(width, down)), speed * math.exp(math.hypot(width, up))
    least, most = limits
    if case.alone is not case:  # company never helps, and copies beyond the cores take turns
        _, alone = range_of(case.alone, baseline, is_same_host, limits)
        least, most = 0, alone * float(case.outcome.running[0]) / case.copies
    return min(speed, max(low, least)), max(speed, min(high, most))


def _from_assumed_sizes(case: Case, baseline: Case, is_same_host: bool) -> tuple[float, float]:
    """How far down and up they may move the log of the ratio. One host has one real size."""
    others = baseline.size_effects if is_same_host else baseline.size_effects[::-1]
    moves = [own - other for own, other in zip(case.size_effects, others, strict=True)]
    return min(0, *moves), max(0, *moves)


def _error_of(case: Case, baseline: Case, is_same_host: bool) -> float:
    """An error in a part that both spend the same share on cancels in their ratio."""
    workload = case.workload
    moved = {part: case.shares[part] - baseline.shares[part] for part in PARTS}
    share_error = _SHARE_ERROR if workload.has_curve else 2 * _SHARE_ERROR
    errors = [share_error * each for each in moved.values()]
    slowdown = case.outcome.total_ns[0] / case.alone.outcome.total_ns[0]
    errors.append(_SHARING_ERROR * math.log(slowdown))
    if is_same_host:
        doubts = dict.fromkeys([*baseline.doubts, *case.doubts])
        errors += [each.error * sum(moved[part] for part in each.parts) for each in doubts]
    else:
        errors += [case.own_error, baseline.own_error]
    if not workload.has_curve:
        growth = math.log(case.outcome.llc_bytes[0] / baseline.outcome.llc_bytes[0])
        in_dram = max(each.weight(("dram_latency", "dram_bandwidth")) for each in (case, baseline))
        errors += [_SLOPE_ERROR * growth * in_dram, 0 if is_same_host else _ONE_POINT_ERROR]
    return math.hypot(*errors)
