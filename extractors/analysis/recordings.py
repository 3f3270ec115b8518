"""A stored recording as a trace and a fingerprint."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from extractors.analysis import corrections, extraction, native_times, plausibility, summary
from extractors.analysis.extraction import Extracted, Options
from extractors.base.errors import InputError
from extractors.base.reasons import Reason
from extractors.model import catalog
from extractors.model.conditions import COMMAND_FAILED, RECORDER_KILLED, Conditions, measured_caches
from extractors.model.fingerprint import Curve, Fingerprint
from extractors.model.trace import Series, Trace
from extractors.store import folder as store
from extractors.store.manifest import Manifest, Recording


def load(path: Path, options: Options) -> Extracted:
    manifest = store.read_manifest(path, "record")
    if not (recording := manifest.recording):
        raise InputError(f"{path}: damaged: its manifest does not say what was recorded.")
    trace = extraction.filtered(_read(path, manifest, recording), options, path)
    whole = extraction.from_trace(trace, manifest.name, options)
    if not options.trims:
        _add_features_of_totals(whole, trace, manifest, recording)
    for fingerprint in (whole, *whole.phases):
        fingerprint.missing = manifest.counters.explain(fingerprint.missing)
    if recording.native and not options.trims:
        native_times.annotate(whole, recording.native)
    if recording.working_set:
        whole.curves["working_set_bytes"] = Curve(source="counted", points=recording.working_set)
    whole.counters = manifest.counters.summary()
    whole.conditions = _conditions(whole.conditions, manifest, recording)
    whole.conditions = whole.conditions.but(whole_job=not options.trims and recording.whole_job)
    whole.share_conditions()
    return Extracted(whole, trace, manifest.host)


def _conditions(of_trace: Conditions, manifest: Manifest, recording: Recording) -> Conditions:
    """Adds the conditions that only the manifest knows."""
    host, known = manifest.host, of_trace
    if simulation := manifest.counters.simulation:
        known = known.but(simulator=simulation.name, caches=simulation.conditions().caches)
    elif manifest.counters.source == "pmu" and not host.caches_assumed:
        sizes = host.capacities([host.cpus[0].id])
        by_level = {"l1d": sizes[1], "l2": sizes[2], "llc": sizes[max(sizes)]}
        known = known.but(caches=measured_caches(by_level.items()))
    arch = None if recording.kernels else host.arch
    return known.but(arch=arch, scope=recording.target, exit_status=recording.exit_status)


def _add_features_of_totals(
    whole: Fingerprint, trace: Trace, manifest: Manifest, recording: Recording
) -> None:
    """Adds the features that need requests or native time, which no one interval has."""
    native = recording.native
    known = native_times.totals(native, manifest.clock_ghz) if native else {}
    seconds = native_times.seconds(native) if native else None
    if trace.notes.time_is_slowed:
        whole.duration_s = None
    if recording.requests and not (native and native.other_work):  # no one number holds for both
        known[Series(catalog.REQUESTS)] = recording.requests
    if not known:
        return
    as_one = trace.summed().with_series({series: np.array([n]) for series, n in known.items()})
    meanings = {
        catalog.REQUESTS: "requests",
        "model_cycles": f"[native user time x {manifest.clock_ghz or 0:.3g} GHz]",
    }
    as_one = replace(as_one, notes=replace(trace.notes, meanings=trace.notes.meanings | meanings))
    if seconds:
        as_one.notes.time_is_slowed = False
        as_one.duration[:] = seconds
    fuller = summary.summarise(as_one, whole.name)
    features = fuller.features | whole.features
    whole.features = {name: features[name] for name in catalog.features() if name in features}
    whole.missing = {name: why for name, why in whole.missing.items() if name not in features}
    if seconds:
        whole.duration_s, whole.cores = seconds, fuller.cores


def _read(path: Path, manifest: Manifest, recording: Recording) -> Trace:
    trace = store.read_trace(path, manifest)
    if not len(trace):
        raise InputError(f"{path}: the recording stopped before its first interval. Record again.")
    notes = trace.notes
    notes.hardware = manifest.host.processor.name
    notes.covers = "system" if recording.whole_host else "process"
    simulation = manifest.counters.simulation
    notes.time_is_slowed = bool(simulation and simulation.name == "builtin")
    notes.has_timeline = notes.time_is_slowed or not simulation
    if recording.kernels:
        if not {*trace.points} <= {*map(str, range(len(recording.kernels)))}:
            raise InputError(f"{path}: damaged: its trace has other kernels than its manifest.")
        notes.device, notes.points_are, notes.has_timeline = "gpu", "kernel", False
        notes.hardware, notes.covers = "", ""
        trace = replace(trace, points=[recording.kernels[int(label)] for label in trace.points])
    notes.meanings["busy_time"] = "busy CPU time"
    notes.warnings += manifest.warnings
    if recording.failure:
        failed = f"The command failed: {recording.failure}. The counts are of its run until then."
        notes.warn(Reason(COMMAND_FAILED, failed))
    if not manifest.complete:
        notes.warn(Reason(RECORDER_KILLED, "The recorder was killed. What it had written is here."))
    return plausibility.screened(corrections.without_silent(trace, manifest.counters.silent))
