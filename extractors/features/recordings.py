"""A stored recording as a trace and a fingerprint."""

from dataclasses import replace
from pathlib import Path

from extractors.errors import InputError
from extractors.features import corrections, extraction
from extractors.features.extraction import Extracted, Options
from extractors.reasons import Reason
from extractors.store import folder as store
from extractors.store.manifest import Manifest, Recording
from extractors.trace import Trace


def load(path: Path, options: Options) -> Extracted:
    manifest = store.read_manifest(path, "record")
    if not (recording := manifest.recording):
        raise InputError(f"{path}: damaged: its manifest does not say what was recorded.")
    trace = extraction.filtered(_read(path, manifest, recording), options, path)
    whole = extraction.from_trace(trace, manifest.name, options)
    whole.missing, whole.counters = (
        manifest.counters.explain(whole.missing),
        manifest.counters.summary(),
    )
    whole.scope, whole.exit_status = recording.target, recording.exit_status
    return Extracted(whole, trace, manifest.host)


def _read(path: Path, manifest: Manifest, recording: Recording) -> Trace:
    trace = store.read_trace(path, manifest)
    if not len(trace):
        raise InputError(f"{path}: the recording stopped before its first interval. Record again.")
    notes = trace.notes
    notes.hardware = manifest.host.processor.name
    notes.covers = "system" if recording.whole_host else "process"
    notes.has_timeline = not manifest.counters.simulation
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
        notes.warn(Reason("command_failed", failed))
    if not manifest.complete:
        notes.warn("The recorder was killed. What it had written is here.")
    return corrections.without_silent(trace, manifest.counters.silent)
