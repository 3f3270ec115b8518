"""Many traces reduced at once: in this process, on a process pool, or on a cluster."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from extractors.analysis import inputs, population, trace_options
from extractors.analysis.extraction import Options
from extractors.analysis.inputs import Loadable, Loadables
from extractors.analysis.population import MEMBERS_KEPT, Population
from extractors.base import caller
from extractors.base.caller import argument
from extractors.base.errors import HostError, InputError, choices, quoted
from extractors.model.fingerprint import Fingerprint
from extractors.store.fleets import is_fleet

_WORTH_A_POOL = 16
_LARGEST_BATCH = 32
_BATCHES_A_PROCESS = 4
_GROUPINGS = ("cpu", "folder")

Reduce = Callable[[Sequence[Path]], list[Fingerprint | str]]  # or why a trace is unreadable
Spread = Callable[[Reduce, list[Path]], Iterable[list[Fingerprint | str]]]


@dataclass
class Reduced:
    members: list[Fingerprint] = field(default_factory=list)
    paths: list[Path | None] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)

    def interval_rows(self) -> list[dict[str, object]]:
        if lacking := [each.name for each in self.members if each.interval_rows is None]:
            raise InputError(f"{lacking[0]} has no intervals. Record with perf stat -I, or record.")
        return [
            {"trace": each.name} | row for each in self.members for row in each.interval_rows or ()
        ]

    def untimed(self) -> list[Fingerprint]:
        """A simulated recording has no true duration either, but its intervals are stamped."""
        return [
            each
            for each in self.members
            if each.duration_s is None and not each.conditions.simulator
        ]

    def with_parts(self) -> list[Fingerprint]:
        """Each member, followed by its parts under names that say whose they are."""
        rows = []
        for member in self.members:
            rows.append(member)
            rows += [
                part.model_copy(update={"name": f"{member.name}: {label}"})
                for label, part in member.parts.items()
            ]
        return rows

    def population(self, group_by: str) -> Population:
        if group_by not in _GROUPINGS:
            raise InputError(
                f"{argument('group_by')} {quoted(group_by)}: {choices(group_by, _GROUPINGS)}"
            )
        folders = [path.absolute().parent.name if path else "" for path in self.paths]
        return population.survey(self.members, folders if group_by == "folder" else None)


def reduce_all(
    given: Loadables, options: Options, jobs: int | None, spread: Spread | None
) -> Reduced:
    """A bad file that was found in a folder is listed. One that was named is an error."""
    found, paths, named = Reduced(), [], set()
    for each in (given := inputs.several(given)):
        if not isinstance(each, str | Path) or not (str(each) == "-" or os.path.exists(each)):  # noqa: PTH110
            found.members.append(_whole(each, options))
            found.paths.append(None)
        elif Path(each).is_dir() and inputs.kind_of(Path(each)) in ("folder", "fleet"):
            paths += _in_folder(Path(each))
        else:
            paths.append(Path(each))
            named.add(paths[-1].absolute())
    reduce = partial(_reduce, options, named, len(paths) > MEMBERS_KEPT and not options.by)
    jobs = jobs or _usable_cpus()
    if spread:
        results = spread(reduce, paths)
    elif jobs > 1 and len(paths) >= _WORTH_A_POOL and Path("-") not in paths:
        results = _on_pool(reduce, paths, jobs)
    else:
        results = map(reduce, batches(paths, 1))

    for path, result in zip(paths, (each for batch in results for each in batch), strict=True):
        if isinstance(result, Fingerprint):
            result.missing = {
                sys.intern(name): _one_copy(why) for name, why in result.missing.items()
            }
            found.members.append(result)
            found.paths.append(path)
        elif path.absolute() in named:
            raise InputError(result)
        else:
            found.unreadable[str(path)] = result
    if not found.members:
        raise InputError(next(iter(found.unreadable.values()), "There is no trace to extract."))
    trace_options.check(options, given, found.members)
    for why in found.unreadable.values():
        caller.current().warn(f"skipped: {why}")
    inputs.name_by_path([*zip(found.members, found.paths, strict=True)])
    return found


@lru_cache(maxsize=1024, typed=True)
def _one_copy(reason: str) -> str:
    """Thousands of hosts give the same reasons."""
    return reason


def _in_folder(parent: Path) -> list[Path]:
    """A fleet stands for its hosts' recordings."""
    inside = inputs.paths_in(parent)
    return [path for each in inside for path in (_in_folder(each) if is_fleet(each) else [each])]


def _whole(given: Loadable, options: Options) -> Fingerprint:
    found = inputs.load(given, options)
    if options.selects and found.trace is None:
        raise InputError(
            f"{found.name} is already reduced, and cannot be cut or split. Give its trace."
        )
    return found.whole


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def _reduce(
    options: Options, named: set[Path], rows_only: bool, paths: Sequence[Path]
) -> list[Fingerprint | str]:
    results: list[Fingerprint | str] = []
    for path in paths:
        try:
            if path.absolute() not in named:
                inputs.check_is_stored(path)
                # A fingerprint that lies among traces is often their own pool, saved there earlier.
                if inputs.kind_of(path) not in ("trace", "record"):
                    raise InputError(
                        f"{path}: only traces and recordings are pooled from a folder."
                    )
            found = _whole(path, options)
        except InputError as error:
            results.append(str(error))
            continue
        if rows_only:
            found.parts, found.phases = {}, []
        results.append(found)
    return results


def batches(paths: list[Path], processes: int) -> list[list[Path]]:
    size = max(1, min(_LARGEST_BATCH, len(paths) // (processes * _BATCHES_A_PROCESS)))
    return [paths[first : first + size] for first in range(0, len(paths), size)]


def _leave_signals_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _on_pool(reduce: Reduce, paths: list[Path], jobs: int) -> Iterator[list[Fingerprint | str]]:
    # Forked, since importing the readers again costs as much as a hundred small traces.
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(jobs, len(paths)), context, _leave_signals_to_parent)
    try:
        yield from pool.map(reduce, batches(paths, jobs))
    except BrokenProcessPool:
        raise HostError(
            f"A reader was killed, perhaps for memory. Lower {argument('jobs')}."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
