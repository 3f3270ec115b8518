"""Turns the stride kernel's own knobs toward a reference's DRAM and LLC features.

A hashed call reads and writes a few lines and then works. How many it reads and writes sets the
ratios, and its work sets the rates. Each turn corrects this model by the last point measured.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from extractors.analysis.runs import Run
from extractors.kernels.config import Block, SweepConfig
from extractors.kernels.expansion import expand
from extractors.kernels.model import LINE
from extractors.kernels.points import Point, host_names
from extractors.kernels.registry import with_role
from extractors.match import distance, pair
from extractors.model import catalog
from extractors.model.fingerprint import Feature, Fingerprint, Params

TURNS, MOST_REFERENCES = 4, 4
_TURNS_FOR_THE_SHAPE = 2  # the later ones change only the work, whose effect is known exactly
_RATES = ("llc_mpki", "dram_bytes_per_ki")
FEATURES = (*_RATES, "dram_read_fraction", "llc_miss_ratio", "dram_gbps_per_core")
_LABEL = "refined"
_SCATTERED = 4096 + LINE  # no prefetcher follows it, and its lines fall in every cache set
_MISSES_TO_TRAIN = 2
_COUNTS = (*range(1, 17), 20, 24, 32, 48, 64)
_INSTRUCTIONS_A_CALL, _INSTRUCTIONS_AN_ACCESS, _INSTRUCTIONS_A_WORK_STEP = 60, 4, 3
_NS_A_WORK_STEP = 1.0


def wanted_of(reference: Fingerprint, run: Run) -> dict[str, Feature]:
    """Per instruction where both sides have that. Only otherwise by the clock."""
    had = {name for point in run.points for name in point.comparable}
    found = {
        name: each
        for name, each in reference.comparable.items()
        if name in FEATURES and name in had
    }
    if found.keys() & _RATES:
        found.pop("dram_gbps_per_core", None)
    return found


def nearest(run: Run, reference: Fingerprint) -> pair.Match | None:
    """Among the stride kernel's points, on the features that refining is for."""
    only = list(wanted_of(reference, run))
    points = (each for each in run.points if each.kernel == with_role("stride_grid").name and only)
    matches = filter(None, (pair.compare_pair(each, reference, only) for each in points))
    return min(matches, key=lambda each: (not each.passes, each.distance), default=None)


def next_points(run: Run, references: Sequence[Fingerprint], turn: int) -> list[Point]:
    """One for each reference that no point matches yet. None once there is nothing new to try."""
    if run.manifest.host.device:
        return []
    found: dict[str, Point] = {}
    unmet = [each for each in references if (match := nearest(run, each)) and not match.passes]
    for reference in unmet[:MOST_REFERENCES]:
        suffix = f" ({_LABEL} for {reference.name})"
        earlier = [each for each in run.points if each.name.endswith(suffix)]
        call = _Call(run, reference, earlier[-1] if earlier else None)
        knobs = call.best_knobs(keep_shape=turn >= _TURNS_FOR_THE_SHAPE)
        block = Block.model_validate({"kernel": with_role("stride_grid").name, "knobs": knobs})
        (point,) = expand(SweepConfig(sweeps=[block]), run.manifest.host)
        if len(earlier) <= turn and all(
            point.params != each.params for each in run.manifest.points
        ):
            found[point.label] = point.model_copy(update={"label": point.label + suffix})
    return list(found.values())


@dataclass
class _Shape:
    stride: int
    reads: int
    writes: int
    bypasses_caches: bool = False

    @property
    def fetched(self) -> int:
        """Lines that a call brings into the caches, if they are not there."""
        return self.reads + self.writes * (not self.bypasses_caches)

    @property
    def unforeseen(self) -> int:
        if self.stride == _SCATTERED:
            return self.fetched
        return min(self.reads, _MISSES_TO_TRAIN) + min(self.fetched - self.reads, _MISSES_TO_TRAIN)


class _Call:
    """Predicts a call's features. With a last point, by how they differ from that point's."""

    def __init__(self, run: Run, reference: Fingerprint, last: Fingerprint | None) -> None:
        host, simulation = run.manifest.host, run.manifest.counters.simulation
        names = host_names(host, [host.cpus[0].id])
        llc = simulation.geometry.llc.bytes if simulation else names["LLC"]
        self._wanted = wanted_of(reference, run)
        has_prefetcher = not simulation or simulation.name == "builtin"
        self._is_demand = has_prefetcher and pair.counts_demand_misses(reference)
        ratio = self._wanted.get("llc_miss_ratio")
        self._bytes = min(
            names["DRAM"], llc / (1 - ratio.value) if ratio and ratio.value < 1 else math.inf
        )
        self._miss_share = max(0.01, 1 - llc / self._bytes)
        self._overhead = 0.0  # instructions or nanoseconds a call, beyond the estimate
        self._factors: dict[str, float] = {}
        self._last_shape: _Shape | None = None
        if last and (match := pair.compare_pair(last, reference, list(self._wanted))):
            self._learn(last, {name: gap.subject.value for name, gap in match.features.items()})

    def _learn(self, last: Fingerprint, measured: dict[str, float]) -> None:
        params = last.params
        shape = self._last_shape = _Shape(
            int(params["stride"]),
            int(params["reads"]),
            int(params["writes"]),
            bool(params["nontemporal"]),
        )
        cost = last.features.get(
            "instructions_per_access" if self._is_per_instruction else "ns_per_access"
        )
        if cost:
            self._overhead = cost.value * (shape.reads + shape.writes) - self._cost(
                shape, int(params["work"])
            )
        predicted = self._features(shape, int(params["work"]))
        self._factors = {
            name: value / predicted[name]
            for name, value in measured.items()
            if value and predicted[name]
        }

    @property
    def _is_per_instruction(self) -> bool:
        return "dram_gbps_per_core" not in self._wanted

    def _cost(self, shape: _Shape, work: float) -> float:
        """Of one call, in instructions or in nanoseconds."""
        fixed = _INSTRUCTIONS_A_CALL + _INSTRUCTIONS_AN_ACCESS * (shape.reads + shape.writes)
        step = _INSTRUCTIONS_A_WORK_STEP if self._is_per_instruction else _NS_A_WORK_STEP
        return max(1, fixed + self._overhead + step * work)

    def _features(self, shape: _Shape, work: float) -> dict[str, float]:
        read = self._miss_share * shape.fetched
        moved = read + shape.writes * (1 if shape.bypasses_caches else self._miss_share)
        misses = self._miss_share * (shape.unforeseen if self._is_demand else shape.fetched)
        cost = self._cost(shape, work)
        modelled = {
            "llc_mpki": 1000 * misses / cost,
            "dram_bytes_per_ki": 1000 * LINE * moved / cost,
            "dram_gbps_per_core": LINE * moved / cost,
            "dram_read_fraction": read / moved,
            "llc_miss_ratio": self._miss_share,
        }
        return {name: modelled[name] * self._factors.get(name, 1) for name in self._wanted}

    def _work_for(self, shape: _Shape) -> int:
        """Every rate falls as the call lengthens, so this meets their geometric mean."""
        idle = self._features(shape, 0)
        rates = [name for name in idle if catalog.features()[name].kind == "rate"]
        logs = [
            math.log(idle[n] / max(self._wanted[n].value, catalog.features()[n].floor))
            for n in rates
        ]
        base = self._cost(shape, 0)
        longer = base * math.exp(sum(logs) / len(logs)) - base if logs else 0
        return round(min(max(0, longer / (self._cost(shape, 1) - base or 1)), 1e7))

    def _gap(self, shape: _Shape) -> float:
        """Of two that do as well, the shorter call is the finer mix."""
        features = self._features(shape, self._work_for(shape))
        gaps = (
            distance.gap(n, Feature(value=features[n]), each).tolerances
            for n, each in self._wanted.items()
        )
        return max(gaps) + 0.005 * (shape.reads + shape.writes) + 0.2 * shape.bypasses_caches

    def best_knobs(self, keep_shape: bool) -> Params:
        options = product((LINE, _SCATTERED), _COUNTS, (0, *_COUNTS), (False, True))
        shape = (keep_shape and self._last_shape) or min(
            (_Shape(*each) for each in options), key=self._gap
        )
        # Each buffer's size is in proportion to its accesses, so that both miss as often.
        line_bytes = self._bytes / (shape.reads + shape.writes)
        sizes = [
            max(1, round(line_bytes * count) >> 18) << 18 for count in (shape.reads, shape.writes)
        ]
        knobs: Params = {
            "size": sizes[0],
            "stride": shape.stride,
            "order": "hashed",
            "reads": shape.reads,
        }
        if shape.writes:
            knobs |= {"writes": shape.writes, "write_size": sizes[1], "write_stride": shape.stride}
            knobs["nontemporal"] = shape.bypasses_caches
        return knobs | {"work": self._work_for(shape)}
