"""Whatever a user may name as a subject or a reference, as fingerprints."""

import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from extractors import documents, files, fingerprint, readers
from extractors.errors import InputError, choices, quoted
from extractors.features import builtin, extraction, fleets
from extractors.features.extraction import Options
from extractors.features.runs import Run, load_run
from extractors.fingerprint import Fingerprint
from extractors.store import folder as store

Loadable = str | Path | Fingerprint | Run

MAX_FILES = 10_000
_FINGERPRINT_SUFFIXES = (".yaml", ".yml")
_FEATURES_KEY = re.compile(r"""^(?:\s*\{(?:.*?[\s,])?|\s*)["']?features["']?\s*:""", re.I | re.M)


class _Fitted(BaseModel):
    fingerprint: Fingerprint


def load_all(names: Iterable[Loadable], options: Options) -> list[Fingerprint]:
    return [each for name in names for each in load(name, options)]


def load(name: Loadable, options: Options) -> list[Fingerprint]:
    """A file or folder comes before a built-in of the same name."""
    if isinstance(name, Run):
        return name.points
    if isinstance(name, Fingerprint):
        found = [name]
    elif str(name) == "-" or _exists(Path(name)):
        found = _load_path(Path(name), options)
    else:
        found = _load_builtin(str(name))
    found = [each for whole in found for each in whole.points or [whole]]
    return [each if each.cores else each.with_cores(options.cores) for each in found]


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError as error:
        raise files.unreadable(path, error) from None


def _load_builtin(name: str) -> list[Fingerprint]:
    shipped = builtin.builtin_fingerprints()
    if found := [each for each in shipped.values() if name.lower() in (each.name, each.kind)]:
        return found
    looks_like_path = "/" in name or Path(name).suffix
    remedy = "Check the path." if looks_like_path else choices(name, [*builtin.KINDS, *shipped])
    raise InputError(f"{quoted(name, 200)} is neither a file nor a built-in fingerprint. {remedy}")


def _load_path(path: Path, options: Options) -> list[Fingerprint]:
    kind = store.read_manifest(path).kind if store.is_run(path) else None
    if kind == "record":
        return [extraction.extract_one(path, options)]
    if kind == "tune":
        return [store.read_json(path / store.FEATURES).validate(_Fitted).fingerprint]
    if kind == "sweep":
        run = load_run(path)
        if not run.points:
            raise InputError(f"{path}: no point was measured. Continue the run with --resume.")
        return run.points
    if fleets.is_fleet(path):
        return fleets.load_fleet(path, options).workloads
    if path.is_dir() and not readers.is_workload(path):
        return _load_folder(path, options)
    if is_fingerprint(path):
        return [fingerprint.from_document(documents.read(path), path.stem)]
    return [extraction.extract_one(path, options)]


def _load_folder(folder: Path, options: Options) -> list[Fingerprint]:
    entries = [
        entry
        for entry in files.visible_entries(folder, MAX_FILES)
        if store.is_run(entry)
        or readers.is_workload(entry)
        or (entry.is_file() and entry.suffix.lower() != ".md")
    ]
    if not entries:
        raise InputError(f"{folder}: holds no runs, fingerprints or traces.")
    found = []
    for entry in entries:
        for each in _load_path(entry, options):
            each.name = f"{entry.name}: {each.name}" if each.kernel else each.name
            found.append(each)
    return found


def is_fingerprint(path: Path) -> bool:
    if path.suffix.lower() in _FINGERPRINT_SUFFIXES:
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    try:
        with path.open("rb") as file:
            head = file.read(64 << 10)
    except OSError as error:
        raise files.unreadable(path, error) from None
    return bool(_FEATURES_KEY.search(head.decode(files.encoding_of(head), errors="replace")))


def each_phase(fingerprints: Iterable[Fingerprint]) -> list[Fingerprint]:
    """One that has no phases stands for itself."""
    found = []
    for whole in fingerprints:
        timed = [part for part in whole.parts.values() if part.phases] or [whole]
        named = [
            phase.model_copy(update={"name": _phase_name(whole, owner, phase)})
            for owner in timed
            for phase in owner.phases
        ]
        found += named or [whole]
    return found


def _phase_name(whole: Fingerprint, owner: Fingerprint, phase: Fingerprint) -> str:
    share = f"({phase.time_share:.0%} of the time)" if phase.time_share else ""
    return " ".join(dict.fromkeys([whole.name, owner.name, phase.name, share])).strip()
