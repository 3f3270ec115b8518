"""The one place that decides what a path, a name or a result stands for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from extractors import readers
from extractors.analysis import builtin, extraction, fleets, recordings, swept_host
from extractors.analysis.extraction import Options
from extractors.analysis.fingerprint_files import from_document
from extractors.analysis.fleets import Fleet
from extractors.analysis.runs import Run, load_run
from extractors.base import caller, documents, files
from extractors.base.caller import argument
from extractors.base.errors import InputError, choices, quoted
from extractors.base.reasons import Reason
from extractors.model import catalog
from extractors.model.conditions import failures_among
from extractors.model.fingerprint import Fingerprint, with_busy_cpus
from extractors.model.host import Host
from extractors.model.host_figures import HostFigures
from extractors.model.trace import Trace
from extractors.store import folder, upgrades
from extractors.store.fits import Fit, load_fit
from extractors.store.fleets import is_fleet

# Both stop a wrong path such as / early.
MAX_FILES = 100_000
MAX_HOSTS = 10_000
_FEATURES_KEY = re.compile(r"""^[ \t]*(?:\{(?:.*?[\s,])?)?["']?features["']?\s*:""", re.I | re.M)

Kind = Literal["sweep", "record", "tune", "fleet", "folder", "fingerprint", "trace"]


@dataclass
class Input:
    """Workloads, with whatever they came from."""

    name: str
    workloads: list[Fingerprint]
    warnings: list[str] = field(default_factory=list)
    path: Path | None = None
    fingerprint: Fingerprint | None = None  # the one that holds them all
    trace: Trace | None = None
    run: Run | None = None
    fit: Fit | None = None
    fleet: Fleet | None = None
    host: Host | None = None
    members: list["Input"] = field(default_factory=list)  # of a folder
    unreadable: dict[str, str] = field(default_factory=dict)  # in a folder, with the reason

    @property
    def whole(self) -> Fingerprint:
        """As one fingerprint. Several workloads are its points."""
        return self.fingerprint or extraction.of_points(self.name, self.workloads, self.warnings)

    @property
    def failure(self) -> Reason | None:
        """Why a run in it failed or was cut short. None if all are whole."""
        failures = (workload.conditions.failure for workload in self.workloads)
        return next(filter(None, failures), None)

    @property
    def peaks(self) -> dict[str, float]:
        """Measured ceilings, by the names of a sweep's host features."""
        figures = self.workloads[0].ceilings or {}
        if self.run:
            figures = {name: feature.value for name, feature in self.run.features.items()}
        measures = {name: catalog.of_host(name) for name, value in figures.items() if value > 0}
        families = ("peak_bandwidth", "peak_arithmetic")
        return {name: figures[name] for name, m in measures.items() if m and m.family in families}

    def is_same_as(self, other: "Input") -> bool:
        """By path or by content, since two inputs may share a name."""
        if self.path and other.path:
            return self.path.resolve() == other.path.resolve()
        return [w.to_dict() for w in self.workloads] == [w.to_dict() for w in other.workloads]


@runtime_checkable
class HasWorkloads(Protocol):
    @property
    def workloads(self) -> list[Fingerprint]: ...


Loadable = str | Path | Fingerprint | Run | Fit | HasWorkloads
Loadables = Loadable | Iterable[Loadable]


def several(given: Loadables) -> list[Loadable]:
    if isinstance(given, Loadable):
        return [given]
    if isinstance(given, bytes) or not isinstance(given, Iterable):
        raise InputError(
            f"Cannot read features from a {type(given).__name__}. Give a path, a built-in name, "
            "or a run, fingerprint, fit, fleet or comparison."
        )
    return [item for part in given for item in several(part)]


def load_all(given: Loadables, options: Options | None = None) -> list[Input]:
    return [load(item, options) for item in several(given)]


def workloads_of(inputs: Iterable[Input]) -> list[Fingerprint]:
    return [workload for loaded in inputs for workload in loaded.workloads]


def load(given: Loadable, options: Options | None = None) -> Input:
    """Reads a path, a built-in or a result. A file wins over a built-in of the same name."""
    options = options or Options()
    if not isinstance(given, str | Path):
        loaded = _of_result(given)
    elif str(given) == "-" or _exists(Path(given)):
        loaded = _of_path(Path(given), options)
    else:
        loaded = _of_builtin(str(given))
    loaded.workloads = [
        workload if workload.cores else with_busy_cpus(workload, options.cores)
        for workload in loaded.workloads
    ]
    if loaded.fingerprint and not loaded.fingerprint.points:
        (loaded.fingerprint,) = loaded.workloads
    if options.kernel and (loaded.run or loaded.fleet):
        had = [point.kernel for point in loaded.workloads]
        loaded.workloads = [point for point in loaded.workloads if point.kernel == options.kernel]
        if not loaded.workloads:
            remedy = choices(options.kernel, had)
            raise InputError(f"{loaded.name} has no point of {quoted(options.kernel)}. {remedy}")
    if not loaded.workloads:
        remedy = f" Continue the run with {argument('resume', True)}." if loaded.run else ""
        raise InputError(f"{loaded.path or loaded.name}: nothing in it was measured.{remedy}")
    return loaded


def kind_of(path: Path) -> Kind:
    if folder.is_run(path):
        return folder.read_manifest(path).kind
    if is_fleet(path):
        return "fleet"
    if folder.has_lost_its_manifest(path):
        raise InputError(f"{path}: damaged: it has no {folder.MANIFEST}. Restore it from a copy.")
    if _is_plain_folder(path):
        return "folder"
    return "fingerprint" if _is_fingerprint(path) else "trace"


def paths_in(parent: Path) -> list[Path]:
    """Whatever a folder holds, at any depth. Links to other plain folders are not followed."""
    if not (paths := list(_walk(parent))):
        raise InputError(f"{parent}: holds no runs, fingerprints or traces.")
    return paths


def _walk(parent: Path) -> Iterator[Path]:
    for entry in files.visible_entries(parent, MAX_FILES):
        if not _is_plain_folder(entry):
            if entry.suffix.lower() != ".md" and entry.name != folder.ROSTER:
                yield entry
        elif not entry.is_symlink():
            yield from _walk(entry)


def check_is_stored(path: Path) -> None:
    """Refuses a pipe or device that was found in a folder: reading it could wait for ever."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: a pipe or a device, not a file. To read it, name it.")


def _is_plain_folder(path: Path) -> bool:
    kinds = (folder.is_run, is_fleet, readers.is_workload, folder.has_lost_its_manifest)
    return path.is_dir() and not any(is_kind(path) for is_kind in kinds)


def _is_fingerprint(path: Path) -> bool:
    if path.suffix.lower() in (".yaml", ".yml"):
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    try:
        with path.open("rb") as file:
            start = file.read(64 << 10)
    except OSError as error:
        raise files.unreadable(path, error) from None
    head = start.decode(files.encoding_of(start), errors="replace")
    if not _FEATURES_KEY.search(head):
        return False
    if head.startswith("{"):
        return True
    from extractors.readers import formats

    return not formats.recognises(head)  # a recorded program may print such a line too


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError as error:
        raise files.unreadable(path, error) from None


def _of_builtin(name: str) -> Input:
    shipped = builtin.builtin_fingerprints()
    if named := [entry for entry in shipped.values() if name.lower() in (entry.name, entry.kind)]:
        return _of_members(name, [*map(_of_result, named)])
    looks_like_path = "/" in name or Path(name).suffix
    remedy = "Check the path." if looks_like_path else choices(name, [*builtin.KINDS, *shipped])
    raise InputError(f"{quoted(name, 200)} is neither a file nor a built-in fingerprint. {remedy}")


def _of_members(name: str, members: list[Input]) -> Input:
    workloads = workloads_of(members)
    only = workloads[0] if len(workloads) == 1 else None
    name = only.name if only else name
    return Input(name, workloads, workloads[0].warnings, fingerprint=only, members=members)


def _of_result(given: Fingerprint | Run | Fit | HasWorkloads) -> Input:
    match given:
        case Input():
            return given
        case Fingerprint():
            workloads = _with_failures(given.points, given.warnings) or [given]
            return Input(given.name, workloads, given.warnings, fingerprint=given)
        case Run(path=path):
            points, host = _with_failures(given.points, given.warnings), given.manifest.host
            return Input(path.absolute().name, points, given.warnings, path, run=given, host=host)
        case Fit(path=path, fingerprint=proxy):
            name = path.absolute().name if path else proxy.name
            return Input(name, [proxy], given.warnings, path, proxy, fit=given, host=given.host)
        case Fleet(path=path):
            return Input(path.absolute().name, given.workloads, path=path, fleet=given)
    return Input(type(given).__name__.lower(), given.workloads)


def _with_failures(points: list[Fingerprint], warnings: list[str]) -> list[Fingerprint]:
    """Copies an unfinished sweep's failure to its points, so that it travels with them."""
    if not (failures := failures_among(warnings)):
        return points
    marked = [point.model_copy() for point in points]
    for point in marked:
        point.warnings = [*dict.fromkeys([*failures, *point.warnings])]
    return marked


def _of_path(path: Path, options: Options) -> Input:
    match kind := kind_of(path):
        case "sweep":
            return _of_result(load_run(path))
        case "tune":
            return _of_result(load_fit(path))
        case "fleet":
            return _of_result(fleets.load_fleet(path, options))
        case "folder":
            loaded = _of_folder(path, options)
        case "fingerprint":
            document = documents.read(path)
            upgrades.apply(upgrades.fingerprint, document.data)
            loaded = _of_result(from_document(document, path.stem))
        case _:
            read = recordings.load if kind == "record" else extraction.load
            whole, trace, host = read(path, options)
            loaded = _of_result(whole)
            loaded.name, loaded.trace, loaded.host = path.absolute().name, trace, host
    loaded.path = path
    return loaded


def _of_folder(parent: Path, options: Options) -> Input:
    members, unreadable = [], {}
    for path in paths_in(parent):
        try:
            check_is_stored(path)
            members.append(member := load(path, options))
        except InputError as error:
            unreadable[str(path)] = str(error)
            continue
        member.trace = None  # thousands may be held at once
        for point in (workload for workload in member.workloads if workload.kernel):
            point.name = f"{path.relative_to(parent)}: {point.name}"
    if not members:
        raise InputError(next(iter(unreadable.values())))
    name_by_path([(member.fingerprint, member.path) for member in members if member.fingerprint])
    loaded = _of_members(parent.absolute().name, members)
    loaded.unreadable = unreadable
    for why in unreadable.values():
        loaded.workloads[0].warnings.append(f"skipped: {why}")
        caller.current().warn(f"skipped: {why}")
    return loaded


def name_by_path(sourced: Sequence[tuple[Fingerprint | HostFigures, Path | None]]) -> None:
    """Names them all by their paths, if any two share a name."""
    if len({named.name for named, _ in sourced}) < len(sourced):
        for named, path in sourced:
            named.name = str(path or named.name)


HostSource = str | Path | Run | Fleet | HostFigures


def load_hosts(given: HostSource | Iterable[HostSource]) -> list[HostFigures]:
    """In the order given. A fleet, or a plain folder, stands for every host in it."""
    sources = [given] if isinstance(given, HostSource) else given
    members = [member for source in sources for member in _hosts_in(source)]
    if len(members) > MAX_HOSTS:
        raise InputError(f"There are {len(members):,} hosts, past the limit of {MAX_HOSTS:,}.")
    hosts = [(_host_of(member), member if isinstance(member, Path) else None) for member in members]
    name_by_path(hosts)
    return [host for host, _ in hosts]


def _hosts_in(source: HostSource) -> Sequence[Path | Run | HostFigures]:
    if isinstance(source, Run | HostFigures):
        return [source]
    if not isinstance(source, HostSource):
        raise InputError(
            f"Cannot read a host from a {type(source).__name__}. Give a path, a run or a fleet."
        )
    path = source.path if isinstance(source, Fleet) else Path(source)
    if _exists(path) and is_fleet(path):
        return [entry for entry in files.visible_entries(path, MAX_FILES) if folder.is_run(entry)]
    return paths_in(path) if _is_plain_folder(path) else [path]


def _host_of(source: Path | Run | HostFigures) -> HostFigures:
    from extractors.readers import hosts as host_readers

    if isinstance(source, HostFigures):
        return source.model_copy(update={"name": source.name or "unnamed host"})
    if isinstance(source, Run) or source.is_dir():
        run = load_run(source)
        host, name = swept_host.figures_of(run), run.path.absolute().name
    elif source.suffix.lower() in (".yaml", ".yml", ".json"):
        host, name = documents.read(source).validate(HostFigures), source.stem
    elif measured := host_readers.read(source):
        host, name = measured, source.stem
    else:
        raise InputError(
            f"{source}: this does not describe a host. Give a sweep's run folder, a host file "
            f"whose name ends in .yaml, or the output of {host_readers.KNOWN}."
        )
    host.name = host.name or name
    return host
