"""Latency against DRAM traffic, from a loaded sweep, and the bandwidth that a workload leaves."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from extractors.analysis.inputs import Input, workloads_of
from extractors.base.caller import call
from extractors.base.units import format_number
from extractors.kernels.registry import model_of
from extractors.model.fingerprint import Fingerprint
from extractors.report import plots
from extractors.report.blocks import ABSENT, Block, Plot, Table


def loaded_points(inputs: Sequence[Input]) -> list[Fingerprint]:
    return [point for point in workloads_of(inputs) if model_of(point).role == "loaded_latency"]


def blocks(inputs: Sequence[Input], reference: Fingerprint | None) -> list[Block]:
    points = [p for p in loaded_points(inputs) if p.features.keys() >= {"dram_gbps", "latency_ns"}]
    if not points:
        return [f"For the headroom in bandwidth, add a run of: {call('run_sweep', 'loaded')}."]
    curves = defaultdict(list)
    for point in points:
        position = (point.features["dram_gbps"].value, point.features["latency_ns"].value)
        curves[f"{float(point.params['write_share']):.0%} writes"].append(position)
    demand = _demand(reference, points[0].cores or 1) if reference else {}
    needed, rows = next(iter(demand.values()), None), []
    for name, curve in curves.items():
        curve.sort()
        (_, lightest_ns), (most_gbps, heaviest_ns) = curve[0], curve[-1]
        figures = map(format_number, (lightest_ns, heaviest_ns, most_gbps))
        rows.append([name, *figures, _headroom(needed, most_gbps)])
    columns = ["Streams", ">Lightest, ns", ">Heaviest, ns", ">Most GB/s", ">Headroom"]
    note = " ".join(f"{name} draws {format_number(gbps)} GB/s." for name, gbps in demand.items())
    if reference and not demand:
        note = f"{reference.name} has no DRAM rate, so its headroom is unknown."
    source = points[0].features["dram_gbps"].source
    caption = f"Latency climbs as other threads use up the bandwidth, which is {source}."
    plot = Plot("loaded", caption, partial(plots.loaded_latency, curves, demand))
    return [plot, Table(columns, rows, note)]


def _demand(reference: Fingerprint, cpus: float) -> dict[str, float]:
    """Its DRAM traffic in GB/s, under a label. Empty if that is unknown."""
    features = reference.comparable
    if per_core := features.get("dram_gbps_per_core"):
        return {f"{reference.name} at {cpus:g} CPUs": per_core.value * cpus}
    return {reference.name: features["dram_gbps"].value} if "dram_gbps" in features else {}


def _headroom(needed: float | None, most: float) -> str:
    if not needed:
        return ABSENT
    return "none" if needed >= most else f"{1 - needed / most:.0%}"
