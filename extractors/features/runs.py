"""A stored sweep, reduced from its manifest and trace alone."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from extractors import catalog, documents
from extractors.caller import argument, call
from extractors.display import Result
from extractors.errors import InputError
from extractors.features import corrections, curves, estimate, hierarchy
from extractors.features.hierarchy import Hierarchy, Timing
from extractors.features.reduce import reduce
from extractors.fingerprint import Feature, Fingerprint, value_rows
from extractors.kernels.model import NotModelledError
from extractors.kernels.points import Point
from extractors.kernels.registry import model_of
from extractors.reasons import Reason
from extractors.store import folder as store
from extractors.store.manifest import Manifest
from extractors.sweep import disturbance
from extractors.trace import Trace
from extractors.units import format_size

_MOSTLY = 0.9
_BEYOND_PEAK = 1.5
_FASTER_THAN_DRAM = "it is above this host's DRAM peak: the real cache is larger than the simulated"


@dataclass(repr=False)
class Run(Result):
    path: Path
    manifest: Manifest
    points: list[Fingerprint]
    hierarchy: Hierarchy
    warnings: list[str]
    timings: list[Timing] = field(default_factory=list)

    @property
    def arithmetic(self) -> dict[str, Fingerprint]:
        """For each precision, the point with the most FLOPs a second."""
        peaks = (point for point in self.points if model_of(point).role == "peak_flops")
        ranked = sorted(peaks, key=lambda each: each.features["gflops"].value)
        return {str(point.params.get("precision", "fp32")): point for point in ranked}

    @property
    def features(self) -> dict[str, Feature]:
        """Those of the host: each level's capacity and speeds, peak arithmetic, and the clock."""
        found = self.hierarchy.features() | {
            f"{precision}_peak_gflops": point.features["gflops"].model_copy(
                update={"definition": point.name}
            )
            for precision, point in self.arithmetic.items()
        }
        if ghz := self.manifest.clock_ghz:
            found["clock_ghz"] = Feature(
                value=ghz, source="timed", definition="a dependent chain's cycles / seconds"
            )
        return found

    def to_dict(self) -> dict[str, Any]:
        manifest = self.manifest
        return {
            "format": documents.FORMAT,
            "name": manifest.name,
            "path": str(self.path),
            "complete": manifest.complete,
            "host": manifest.host.model_dump(mode="json"),
            "counters": manifest.counters.summary(),
            "features": {name: feature.to_dict() for name, feature in self.features.items()},
            "points": [point.to_dict(nested=True) for point in self.points],
            "warnings": self.warnings,
        } | ({"fit": manifest.provenance} if manifest.provenance else {})

    def _headline(self) -> str:
        kernels = ", ".join(dict.fromkeys(point.kernel for point in self.points))
        where = f"on {self.manifest.host.processor.name}, stored in {self.path}"
        return f"{self.manifest.name}: {len(self.points)} points of {kernels}, {where}"

    def rows(self) -> list[dict[str, Any]]:
        """One for each point."""
        return value_rows(self.points)


class Measured(NamedTuple):
    point: Point
    taken: Trace  # every native slice
    kept: Trace  # the undisturbed ones, ready for the formulas
    is_simulated: bool


def load_run(path: Path | str | Run) -> Run:
    if isinstance(path, Run):
        return path
    manifest = store.read_manifest(path := Path(path), "sweep")
    measured = corrected_slices(path, manifest)
    timings = [_timing(each.point, each.kept) for each in measured]
    levels = hierarchy.infer([each for each in timings if each.fast_gbps > 0], manifest.host)
    points = [_fingerprint(each, manifest, levels) for each in measured]
    _add_utilization(points, manifest, levels)
    warnings = _warnings(manifest, points, path) + _simulation_warnings(manifest, levels)
    return Run(path, manifest, points, levels, warnings, timings)


def corrected_slices(path: Path, manifest: Manifest) -> list[Measured]:
    trace = corrections.without_silent(store.read_trace(path, manifest), manifest.counters.silent)
    native = trace.windows(trace.repeat >= 0).by_point()
    simulated = trace.windows(trace.repeat < 0).by_point()
    idle = native.pop(str(store.IDLE), None)
    found = []
    for label, point in ((str(n), point) for n, point in enumerate(manifest.points)):
        if (taken := native.pop(label, None)) is not None:
            kept = corrections.across_passes(
                corrections.without_idle_traffic(_undisturbed(taken), idle)
            )
            if label in simulated:
                kept = corrections.with_other_passes(kept, simulated[label])
            found.append(Measured(point, taken, kept, label in simulated))
    is_whole = all(
        (each.taken.total("kernel_iterations") * each.taken.duration > 0).all() for each in found
    )
    if native or not is_whole or (manifest.complete and len(found) < len(manifest.points)):
        raise InputError(
            f"{path / store.TRACE}: damaged: it does not hold the points of {store.MANIFEST}. "
            "Restore the folder from a copy."
        )
    return found


def _undisturbed(slices: Trace) -> Trace:
    """All of them where none is clean: the point is then flagged, not dropped."""
    clean = disturbance.clean(slices)
    return slices.windows(clean) if clean.any() else slices


def _timing(point: Point, slices: Trace) -> Timing:
    accesses = slices.total("kernel_accesses")
    steps = accesses if accesses[0] > 0 else slices.total("kernel_iterations")
    ns = 1e9 * slices.total("kernel_thread_time") / steps
    gbps = slices.total("kernel_bytes") / slices.duration / 1e9
    median_ns, fast_ns = np.percentile(ns, [50, 25]).tolist()
    fast_gbps = float(np.percentile(gbps, 75))
    return Timing(point, median_ns, fast_ns, fast_gbps, disturbance.uncertainty(ns))


def _fingerprint(measured: Measured, manifest: Manifest, levels: Hierarchy) -> Fingerprint:
    point, slices, not_modelled = measured.point, measured.kept, ""
    try:
        if not (measured.is_simulated or manifest.host.device):
            slices = estimate.with_model(slices, point, levels, manifest.host)
    except NotModelledError as error:
        not_modelled = str(error)
    plan, no_cycles = manifest.counters, _why_no_cycles(point, manifest)
    if measured.is_simulated and manifest.clock_ghz and not no_cycles:
        slices = estimate.with_cycles(slices, manifest.clock_ghz)
    reduction = reduce(slices, median=True)
    missing = plan.explain(reduction.missing)
    if plan.simulation and manifest.clock_ghz and "ipc" in missing:
        missing["ipc"] = no_cycles or "its instructions were not simulated"
    if plan.simulation and (why := point.model.why_not_simulated(point.params, plan.asked_for)):
        missing |= dict.fromkeys(missing.keys() & catalog.recipes(plan.meanings, "", {}), why)
    if not_modelled:
        for name in missing.keys() & {"llc_miss_ratio", "dram_gbps"}:
            missing[name] = f"{not_modelled}, and {missing[name]}"
    return Fingerprint(
        name=point.label,
        hardware=manifest.host.processor.name,
        kernel=point.kernel,
        params=point.params,
        cores=None if manifest.host.device else point.threads,
        device=point.device,
        automatic=point.automatic,
        simulator=plan.simulation.simulator if plan.simulation and measured.is_simulated else None,
        features=reduction.features,
        curves=curves.of_trace(slices),
        missing=missing,
        warnings=reduction.warnings + _doubts(measured.taken, manifest),
    )


def _why_no_cycles(point: Point, manifest: Manifest) -> str:
    """Native time may divide simulated instructions only where the two ran the same code."""
    simulation, built = manifest.counters.simulation, manifest.build
    if not (simulation and built and simulation.isa) or simulation.isa == built.isa:
        return ""
    if not point.model.uses_vectors(point.params):
        return ""
    return Reason(
        "other_isa",
        f"it was timed with {built.isa} and simulated with {simulation.isa}",
        f"Add {argument('isa', simulation.isa)}",
    )


def _doubts(slices: Trace, manifest: Manifest) -> list[str]:
    causes = disturbance.causes_in(slices)
    kept = _undisturbed(slices)
    spread = disturbance.spread(kept.total("kernel_iterations") / kept.duration)
    if causes.count("") < min(3, manifest.repeats) and any(causes):
        cause = Counter(filter(None, causes)).most_common(1)[0][0]
        return [f"Disturbed in {len(causes) - causes.count('')} of {len(causes)} slices: {cause}."]
    if len(slices) < manifest.repeats:
        return [f"Only {len(slices)} of {manifest.repeats} slices were measured."]
    if spread > disturbance.SPREAD_LIMIT:
        return [f"Unsteady: the middle half of its slices spans {spread:.0%} of its speed."]
    return []


def _add_utilization(points: list[Fingerprint], manifest: Manifest, levels: Hierarchy) -> None:
    """The peak is the most that a streaming kernel drew from DRAM with every core."""
    traffic = {
        each.name: each.features["dram_gbps"] for each in points if "dram_gbps" in each.features
    }
    rivals = [
        point.label
        for point in manifest.points
        if point.label in traffic and point.threads >= manifest.host.cores
        if hierarchy.level_of(point, levels, manifest.host) == hierarchy.DRAM
    ]
    if not rivals:
        return
    name = max(rivals, key=lambda label: traffic[label].value)
    peak, limit = traffic[name], catalog.features()["dram_utilization"].at_most
    for point in points:
        if not (gbps := traffic.get(point.name)):
            continue
        if gbps.source == "simulated" and gbps.value > _BEYOND_PEAK * peak.value:
            for key, each in point.features.items():
                if (spec := catalog.features()[key]).family == "dram" and spec.needs_native_time:
                    each.flag, each.note = "suspect", _FASTER_THAN_DRAM
        elif gbps.value < limit * peak.value and "dram_utilization" in point.missing:
            del point.missing["dram_utilization"]
            point.features["dram_utilization"] = Feature(
                value=min(gbps.value / peak.value, 1),
                source=catalog.weakest(gbps.source, peak.source),
                definition=f"dram_gbps / {peak.value:.3g} GB/s, that of {name}",
            )


def _warnings(manifest: Manifest, points: list[Fingerprint], path: Path) -> list[str]:
    found = list(manifest.warnings)
    if manifest.failure:
        found.append(f"Only {len(points)} of {len(manifest.points)} points ran. {manifest.failure}")
    elif not manifest.complete:
        found.append(
            f"The run was interrupted, with {len(points)} of {len(manifest.points)} points begun. "
            f"Continue it: {call('run_sweep', resume=True, output=str(path))}"
        )
    if manifest.host.caches_assumed:
        found.append("The system gives no cache sizes, so the claimed ones are assumed.")
    if (device := manifest.host.device) and device.kind == "cpu":
        found.append(f"The {device.api} device is a CPU, so these are not the figures of a GPU.")
    for placement in manifest.placements:
        if placement.get("pages") == "huge" and (share := placement.get("huge_share", 1)) < _MOSTLY:
            found.append(
                f"Only {share:.0%} of the memory got huge pages, so large sizes include TLB "
                "misses. See /sys/kernel/mm/transparent_hugepage/enabled."
            )
    if doubtful := [point for point in points if point.warnings]:
        found.append(
            f"{len(doubtful)} of {len(points)} points are flagged (*), such as {doubtful[0].name}. "
            f"{doubtful[0].warnings[0]} Use a quieter host, or more {argument('repeats')}."
        )
    return list(dict.fromkeys(found))


def _simulation_warnings(manifest: Manifest, levels: Hierarchy) -> list[str]:
    simulation, measured = manifest.counters.simulation, levels.cached_bytes(levels.chase)
    if not simulation or not measured or simulation.geometry.llc.bytes < 2.5 * measured:
        return []
    return [
        f"The simulated LLC has {format_size(simulation.geometry.llc.bytes)}, but a chase here "
        f"gets {format_size(measured)}, so sizes between them show too few misses. To simulate "
        f"that, pass {argument('llc_size', format_size(measured))}."
    ]
