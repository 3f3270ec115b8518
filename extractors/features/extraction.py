"""From a trace file to its fingerprint, with the choices that a user has."""

import re
from dataclasses import dataclass
from pathlib import Path

from extractors import readers
from extractors.features import recordings, summary
from extractors.features.fingerprint import Fingerprint
from extractors.sweep import store
from extractors.trace import Trace


@dataclass(frozen=True)
class Options:
    cores: float | None = None
    cpu: str | None = None


def extract_one(path: Path | str, options: Options) -> Fingerprint:
    if store.is_run(Path(path)):
        manifest = store.read_manifest(Path(path))
        trace = recordings.read(Path(path), manifest)
        return recordings.annotate(from_trace(trace, manifest.name, options), manifest)
    name = re.sub(r"(\.\w{1,5})?(\.gz|\.zst)?$", "", Path(path).name, count=1)
    return from_trace(readers.read(path, options.cpu), "stdin" if name == "-" else name, options)


def from_trace(trace: Trace, name: str, options: Options) -> Fingerprint:
    whole = summary.summarise(trace, name, options.cores)
    whole.counts = summary.totals(trace)
    whole.warnings = trace.notes.warnings + whole.warnings
    return whole
