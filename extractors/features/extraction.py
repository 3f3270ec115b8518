"""From recordings to a fingerprint, with the choices that a user has."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from extractors import catalog, files, readers
from extractors.errors import InputError, choices, quoted
from extractors.features import phases, recordings, summary
from extractors.features.reduce import reduce
from extractors.fingerprint import Fingerprint
from extractors.store import folder as store
from extractors.trace import Trace

MAX_FILES = 100_000
SCOPES = (
    "socket",
    "die",
    "core",
    "cpu",
    "node",
    "cache",
    "cluster",
    "thread",
    "cgroup",
    "core_type",
)
POINTS = ("run", "region", "kernel")
_KERNELS_UNASKED = 64


@dataclass(frozen=True)
class Options:
    cores: float | None = None
    cpu: str | None = None
    by: str | None = None
    start: float = 0
    end: float = math.inf
    steady: bool = False

    def __post_init__(self) -> None:
        if self.by and self.by not in (*SCOPES, *POINTS):
            raise InputError(f"--by {quoted(self.by)}: {choices(self.by, [*SCOPES, *POINTS])}")
        if self.start >= self.end:
            raise InputError("--from must be before --to.")


def traces_in(paths: Sequence[Path | str]) -> list[Path]:
    """A folder stands for the traces in it, unless it is one itself."""
    found = []
    for path in map(Path, paths):
        if not path.is_dir() or store.is_run(path) or readers.is_workload(path):
            found.append(path)
        elif inside := [
            each
            for each in files.visible_entries(path, MAX_FILES)
            if each.suffix != ".md" and each.name != store.ROSTER
        ]:
            found += traces_in([each for each in inside if not each.is_symlink() or each.is_file()])
        else:
            raise InputError(f"{path}: the folder is empty.")
    return found


def with_distinct_names(found: list[Fingerprint], paths: Sequence[Path]) -> list[Fingerprint]:
    if len({each.name for each in found}) < len(found):
        for fingerprint, path in zip(found, paths, strict=True):
            fingerprint.name = str(path)
    return found


def extract_one(path: Path | str, options: Options) -> Fingerprint:
    if store.is_run(Path(path)):
        manifest = store.read_manifest(Path(path))
        trace = recordings.read(Path(path), manifest)
        return recordings.annotate(from_trace(trace, manifest.name, options), manifest)
    name = re.sub(r"(\.\w{1,5})??(\.gz|\.zst)?$", "", Path(path).absolute().name, count=1)
    return from_trace(readers.read(path, options.cpu), "stdin" if name == "-" else name, options)


def from_trace(everything: Trace, name: str, options: Options) -> Fingerprint:
    notes = everything.notes
    if notes.points_are == "point":
        return _sweep(everything, name)
    everything = _trimmed(everything, name, options)
    trace = summary.without_detail(everything)
    reduction = reduce(summary.by_residency(trace))
    whole = summary.describe(trace, reduction, name).with_cores(options.cores)
    whole.counts = summary.totals(trace) if notes.has_counts else {}
    whole.parts = _parts(everything, whole, options)
    if np.ptp(trace.point) == 0 and notes.has_timeline and trace.seconds:
        whole.phases = _phases(trace, phases.find(trace, reduction.timelines), options)
    whole.warnings = notes.warnings + whole.warnings
    return whole.model_copy(update={"tool": notes.tool} | notes.facts)


def _sweep(trace: Trace, name: str) -> Fingerprint:
    points = []
    for label, repeats in trace.by_point().items():
        facts = trace.notes.facts["points"][label]
        update = facts | {"duration_s": facts["real_time_s"]}
        points.append(summary.summarise(repeats, label).model_copy(update=update))
    missing = dict.fromkeys(
        catalog.expected_features(), "this is a sweep, and each point has its own"
    )
    return Fingerprint(
        name=name, features={}, missing=missing, points=points, warnings=trace.notes.warnings
    )


def _trimmed(trace: Trace, name: str, options: Options) -> Trace:
    if not (options.steady or options.start or options.end < math.inf):
        return trace
    if not (trace.notes.has_timeline and trace.seconds):
        raise InputError(f"{name}: has no intervals for --from, --to or --steady. Record with -I.")
    middles = trace.start + trace.duration / 2
    if not (kept := (middles >= options.start) & (middles <= options.end)).any():
        last = (trace.start + trace.duration).max()
        raise InputError(
            f"{name}: no interval lies between --from and --to. It ends at {last:.4g} s."
        )
    trace = trace.windows(kept)
    if not options.steady:
        return trace
    kept = np.zeros(len(trace), bool)
    for point in np.unique(trace.point):
        run = summary.by_residency(summary.without_detail(trace.windows(trace.point == point)))
        kept[trace.point == point] = phases.steady(run, reduce(run).timelines)
    if not kept.all():
        dropped = trace.duration[~kept].sum()
        trace.notes.warn(
            f"--steady left out {dropped:.4g} s of {trace.seconds:.4g} s: warm-up and idle."
        )
    return trace.windows(kept)


def _parts(everything: Trace, whole: Fingerprint, options: Options) -> dict[str, Fingerprint]:
    kind, trace = everything.notes.points_are, summary.without_detail(everything)
    points = trace.by_point()
    whole.runs = len(points) if kind == "run" else None
    parts = {}
    is_wanted = len(points) > 1 and (kind != "kernel" or len(points) <= _KERNELS_UNASKED)
    if options.by == kind or (is_wanted and (kind == "run" or not options.by)):
        for label, part in points.items():
            parts[label] = summary.summarise(part, label, options.cores)
            if part.notes.has_timeline and part.seconds and len(points) > 1:
                parts[label].phases = _phases(
                    part, phases.find(part, reduce(part).timelines), options
                )
        if kind != "kernel" and (unlike := _first_difference(list(parts.values()))):
            whole.warnings.append(
                f"The {len(parts)} {kind}s differ ({unlike}), so their pool is no real workload. "
                "Use the parts."
            )
    if options.by != kind:
        scopes = summary.split(everything, options.by or "core_type")
        if options.by and not scopes:
            had = [
                *dict.fromkeys(
                    k for each in everything.series for k, _ in each.scope if k in SCOPES
                ),
                kind,
            ]
            raise InputError(
                f"{whole.name}: has no {options.by} to split by. It has: {', '.join(had)}."
            )
        if options.by or len(scopes) > 1:
            parts |= {label: summary.summarise(part, label) for label, part in scopes.items()}
    return parts


def _first_difference(parts: list[Fingerprint]) -> str:
    for name, spec in catalog.features().items():
        values = [part.features[name].value for part in parts if name in part.features]
        low, high = min(values, default=0), max(values, default=0)
        room = (
            low + spec.tolerance
            if spec.kind == "share"
            else max(low, spec.floor) * (1 + spec.tolerance)
        )
        if high > room:
            return f"{name} from {low:.3g} to {high:.3g}"
    return ""


def _phases(trace: Trace, spans: list[slice], options: Options) -> list[Fingerprint]:
    found = []
    for number, span in enumerate(spans if len(spans) > 1 else (), 1):
        part = trace.windows(span)
        found.append(summary.summarise(part, f"phase{number}", options.cores))
        found[-1].start_s = float(part.start[0])
        found[-1].time_share = float(part.duration.sum() / trace.duration.sum())
    return found
