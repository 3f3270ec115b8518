"""A stored sweep, reduced from its manifest and trace alone."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from extractors import catalog, documents
from extractors.caller import argument, call
from extractors.conditions import COMMAND_FAILED, INTERRUPTED
from extractors.display import Result
from extractors.features import hierarchy, swept_device, swept_points
from extractors.features.hierarchy import Hierarchy, Timing
from extractors.fingerprint import Feature, Fingerprint, value_rows
from extractors.kernels.registry import model_of
from extractors.reasons import Reason
from extractors.store import folder as store
from extractors.store.manifest import Manifest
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
        found |= swept_device.ceilings(self.points) if self.manifest.host.device else {}
        if ghz := self.manifest.clock_ghz:
            found["clock_ghz"] = Feature(
                value=ghz, source="timed", definition="a dependent chain's cycles / seconds"
            )
        return found

    @property
    def unfinished(self) -> str:
        """Why some of its points or slices are lacking, if any are."""
        return _why_unfinished(self.manifest, len(self.points), self.path)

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


def load_run(path: Path | str | Run) -> Run:
    if isinstance(path, Run):
        return path
    manifest = store.read_manifest(path := Path(path), "sweep")
    slices = swept_points.corrected_slices(path, manifest)
    timings = swept_points.timings(slices, manifest)
    levels = hierarchy.infer([each for each in timings if each.fast_gbps > 0], manifest.host)
    points = swept_points.fingerprints(slices, manifest, levels)
    warnings = _warnings(manifest, points, path) + _simulation_warnings(manifest, levels)
    if manifest.host.device:
        warnings = swept_device.warnings(manifest.host, levels) + warnings
        for timing, point in zip(timings, points, strict=True):
            swept_device.hold_to_the_bus(timing.point, point, manifest.host)
    if not (manifest.host.device and manifest.host.device.bus_gbps):
        _add_utilization(points, manifest, levels)
    return Run(path, manifest, points, levels, warnings, timings)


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


def _why_unfinished(manifest: Manifest, begun: int, path: Path) -> str:
    if manifest.failure:
        return Reason(
            COMMAND_FAILED, f"Only {begun} of {len(manifest.points)} points ran. {manifest.failure}"
        )
    if manifest.complete:
        return ""
    return Reason(
        INTERRUPTED,
        f"The run was interrupted, with {begun} of {len(manifest.points)} points begun. "
        f"Continue it: {call('run_sweep', resume=True, output=str(path))}",
    )


def _warnings(manifest: Manifest, points: list[Fingerprint], path: Path) -> list[str]:
    found = [*manifest.warnings, *filter(None, [_why_unfinished(manifest, len(points), path)])]
    if manifest.host.caches_assumed and not manifest.host.is_gpu:
        found.append("The system gives no cache sizes, so the claimed ones are assumed.")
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
