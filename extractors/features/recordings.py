"""A stored recording as a trace."""

from dataclasses import replace
from pathlib import Path

from extractors.errors import InputError
from extractors.features import corrections
from extractors.fingerprint import Fingerprint
from extractors.store import folder as store
from extractors.store.folder import Manifest
from extractors.trace import Trace


def read(path: Path, manifest: Manifest) -> Trace:
    if not (recording := manifest.recording):
        raise InputError(f"{path} holds a {manifest.kind} run, not a recording. Give it to match.")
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
        notes.warn(
            f"The command failed: {recording.failure}. The counts are of its run until then."
        )
    if not manifest.complete:
        notes.warn("The recorder was killed. What it had written is here.")
    return corrections.without_silent(trace, manifest.counters.silent)


def annotate(fingerprint: Fingerprint, manifest: Manifest) -> Fingerprint:
    assert manifest.recording
    plan = manifest.counters
    facts = {"scope": manifest.recording.target, "exit_status": manifest.recording.exit_status}
    return fingerprint.model_copy(
        update={"missing": plan.explain(fingerprint.missing), "counters": plan.summary()}
        | {key: value for key, value in facts.items() if value is not None}
    )
