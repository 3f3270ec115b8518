"""Miss and traffic curves, from the series that a simulation keeps for each size."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from extractors.model import catalog
from extractors.model.fingerprint import Curve, Fingerprint
from extractors.model.trace import CURVE, Trace

_NAMES = {
    "llc_misses": "llc_mpki",
    "llc_demand_misses": "llc_demand_mpki",
    "dram_bytes": "dram_bytes_per_ki",
    "l1i_misses": "l1i_mpki",
    "dtlb_misses": "dtlb_mpki",
    "dtlb_huge_misses": "dtlb_mpki_huge_pages",
}


def of_trace(trace: Trace) -> dict[str, Curve]:
    if "sim_instructions" not in trace.by_key:
        return {}
    totals: dict[str, dict[int, float]] = defaultdict(dict)
    for series, values in zip(trace.series, trace.values.T, strict=True):
        if (
            series.event.startswith(CURVE)
            and not np.isnan(values).all()
            and (name := _NAMES.get(series.event.removeprefix(CURVE)))
        ):
            totals[name][int(dict(series.scope)["size"])] = float(np.nansum(values))
    if not totals or not (instructions := float(np.nansum(trace.total("sim_instructions")))):
        return {}
    return {name: _falling(counts, instructions / 1000) for name, counts in totals.items()}


def _falling(counts: dict[int, float], divisor: float) -> Curve:
    """A larger LRU cache never misses more, so a rise is the error of its sparser sample."""
    sizes = sorted(counts)
    values = np.minimum.accumulate([counts[size] / divisor for size in sizes])
    points = [(size, float(f"{value:.5g}")) for size, value in zip(sizes, values, strict=True)]
    return Curve(source="simulated", points=points)


def pooled(members: Sequence[Fingerprint]) -> dict[str, Curve]:
    """Those that all have at the same sizes, weighted by instructions."""
    misses = (member.features.get("llc_mpki") for member in members)
    weights = [mpki.divisor_total if mpki else 0 for mpki in misses]
    found = {}
    for name in _NAMES.values():
        curves = [each.curves[name] for each in members if name in each.curves]
        if len(curves) == len(members) and len({tuple(dict(each.points)) for each in curves}) == 1:
            mean = np.average(
                [each.points for each in curves], 0, weights if all(weights) else None
            )
            points = [
                (size, value) for (size, _), (_, value) in zip(curves[0].points, mean, strict=True)
            ]
            found[name] = Curve(
                source=catalog.weakest(*(each.source for each in curves)), points=points
            )
    return found
