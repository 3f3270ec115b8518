"""A run folder: manifest.json, trace.csv and features.json."""

import datetime
import json
import os
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from extractors import documents, files
from extractors.counters.plan import Plan
from extractors.documents import FormatNumber
from extractors.errors import InputError
from extractors.harness.build import Build
from extractors.host import Host
from extractors.kernels.points import Point
from extractors.store import tracefile
from extractors.trace import Trace
from extractors.version import __version__

MANIFEST, TRACE, FEATURES = "manifest.json", "trace.csv", "features.json"
ROSTER = "fleet.json"  # of a folder of hosts' runs
# In a sweep's trace: the point of the idle slices, and the repeat of each untimed pass.
IDLE = -1
SIMULATED = {"llc": -1, "l2": -2, "tlb": -3}
PROFILED = -4
_JSON_LIMIT = 64 << 20


def _now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")


class Recording(BaseModel):
    target: str
    whole_host: bool
    interval_s: float
    ending: str = ""  # ended, time or interrupted
    exit_status: int | None = None
    failure: str = ""
    kernels: list[str] = []  # of a GPU application, by their numbers in the trace


class Manifest(BaseModel):
    format: FormatNumber = documents.FORMAT
    kind: Literal["sweep", "record", "tune"] = "sweep"
    name: str
    perfprint: str = __version__
    created: str = Field(default_factory=_now)
    complete: bool = False
    command: list[str] = []
    seed: int = 0
    host: Host
    build: Build | None = None
    counters: Plan
    recording: Recording | None = None
    config: dict[str, Any] = {}
    repeats: int = 1
    slice_ms: float = 0
    points: list[Point] = []
    # For each process that ran: the CPUs, pages and nodes that it really got.
    placements: list[dict[str, Any]] = []
    trials: list[dict[str, Any]] = []
    provenance: str = ""  # of a replay: what its fit rests on
    warnings: list[str] = []


def is_run(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def default_path(name: str) -> Path:
    stamp = datetime.datetime.now().strftime("%Y%m%d-%H%M%S")
    stem = f"{stamp}-{re.sub(r'[^A-Za-z0-9._-]+', '-', name)[:40]}"
    candidates = (Path("runs") / (f"{stem}-{n}" if n > 1 else stem) for n in range(1, 10_000))
    return next(path for path in candidates if not path.exists())


def check_unused(path: Path, resumable: bool = True) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give a folder for the run.")
    if any((path / name).exists() for name in (MANIFEST, TRACE, FEATURES, ROSTER)):
        or_resume = ", or continue that run with --resume" if resumable else ""
        raise InputError(f"{path} already holds a run. Choose another folder{or_resume}.")


def read_manifest(path: Path) -> Manifest:
    if not is_run(path) and (path / ROSTER).is_file():
        raise InputError(f"{path} holds a fleet. Name one host's folder, or add --scheduler.")
    if not is_run(path):
        raise InputError(f"{path} is not a run folder: it has no {MANIFEST}.")
    return read_json(path / MANIFEST).validate(Manifest)


def read_json(path: Path) -> documents.Document:
    try:
        return documents.Document(str(path), json.loads(files.read_text(path, _JSON_LIMIT)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged: {error}. Restore it from a copy.") from None


def read_trace(path: Path, manifest: Manifest) -> Trace:
    return tracefile.read(path / TRACE, manifest.counters.notes())


class RunWriter:
    """Holds the folder's lock, so that two processes never write one run."""

    def __init__(self, path: Path, manifest: Manifest, resume: bool = False) -> None:
        import fcntl  # absent on Windows, where runs are still read

        self.path, self.manifest = path, manifest
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise files.unwritable(path, error) from None
        try:
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another perfprint is writing {path}. Wait for it.") from None
            except OSError:
                pass  # some network file systems lock no folders
            if not resume:
                check_unused(path)
            self.save_manifest()
            self.trace = tracefile.TraceWriter(path / TRACE)
        except BaseException:
            os.close(self._lock)
            raise

    def save_manifest(self) -> None:
        files.replace(self.path / MANIFEST, self.manifest.model_dump_json(indent=1) + "\n")

    def close(self) -> None:
        self.trace.close()
        os.close(self._lock)


def save_features(path: Path, document: dict[str, Any]) -> None:
    files.replace(path / FEATURES, json.dumps(document, indent=1) + "\n")
