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
from itertools import chain
from pathlib import Path

from extractors.analysis import inputs, population, trace_options
from extractors.analysis.extraction import Options
from extractors.analysis.inputs import Loadable
from extractors.analysis.options import ExtractOptions
from extractors.analysis.population import MEMBERS_KEPT, Population
from extractors.base import caller, documents
from extractors.base.caller import argument
from extractors.base.errors import HostError, InputError
from extractors.model.fingerprint import Fingerprint
from extractors.store.fleets import is_fleet

# All three are judgements.
_WORTH_A_POOL = 16  # traces, below which starting processes gains little
_LARGEST_BATCH = 32  # so that few results wait in a process at once
_BATCHES_A_PROCESS = 4  # so that one slow batch does not leave the others idle

Batch = list[Fingerprint | str]  # a text says why a trace is unreadable
Reduce = Callable[[Sequence[Path]], Batch]
Spread = Callable[[Reduce, list[Path]], Iterable[Batch]]


@dataclass
class Reduced:
    members: list[Fingerprint] = field(default_factory=list)
    paths: list[Path | None] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)

    def add(self, member: Fingerprint, path: Path | None) -> None:
        self.members.append(member)
        self.paths.append(path)

    def interval_rows(self) -> list[dict[str, object]]:
        rows: list[dict[str, object]] = []
        for member in self.members:
            if member.interval_rows is None:
                raise InputError(
                    f"{member.name} has no intervals. Record with perf stat -I, or record."
                )
            rows += [{"trace": member.name} | row for row in member.interval_rows]
        return rows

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
        folders = [path.absolute().parent.name if path else "" for path in self.paths]
        return population.survey(self.members, folders if group_by == "folder" else None)


def reduce_all(
    options: ExtractOptions, keeps_intervals: bool = False, spread: Spread | None = None
) -> Reduced:
    """Reduces every trace. A bad file in a folder is listed, and one that was named is an error."""
    start, end = documents.seconds("start", options.start), documents.seconds("end", options.end)
    reading = Options(
        options.cores,
        options.cpu,
        options.by,
        start,
        end,
        options.steady,
        keeps_intervals=keeps_intervals,
    )
    given = inputs.several(options.traces)
    reduced, paths, named = Reduced(), [], set()
    for source in given:
        if not (path := trace_options.path_of(source)):
            reduced.add(_whole(source, reading), None)
        elif path.is_dir() and inputs.kind_of(path) in ("folder", "fleet"):
            paths += _in_folder(path)
        else:
            paths.append(path)
            named.add(path.absolute())
    reduce = partial(_reduce, reading, named, len(paths) > MEMBERS_KEPT and not options.by)
    results = spread(reduce, paths) if spread else _on_this_host(reduce, paths, options.jobs)

    for path, result in zip(paths, chain.from_iterable(results), strict=True):
        if isinstance(result, Fingerprint):
            result.missing = {
                sys.intern(name): _one_copy(why) for name, why in result.missing.items()
            }
            reduced.add(result, path)
        elif path.absolute() in named:
            raise InputError(result)
        else:
            reduced.unreadable[str(path)] = result
    if not reduced.members:
        raise InputError(next(iter(reduced.unreadable.values()), "There is no trace to extract."))
    trace_options.check(reading, given, reduced.members)
    for why in reduced.unreadable.values():
        caller.current().warn(f"skipped: {why}")
    inputs.name_by_path([*zip(reduced.members, reduced.paths, strict=True)])
    _check_units(reduced.members, start=options.start, end=options.end)
    return reduced


def _check_units(members: list[Fingerprint], **times: float | str) -> None:
    """A file with no time stamps is cut by sample numbers, which seconds must not pass for."""
    # A simulated recording has no true duration either, but its intervals are stamped.
    untimed = [m.name for m in members if m.duration_s is None and not m.conditions.simulator]
    for name, time in times.items():
        if untimed and isinstance(time, str) and time.strip()[-1:].isalpha():
            raise InputError(
                f"{untimed[0]} has no time stamps, so {argument(name)} counts its samples. "
                "Give a number with no unit."
            )


@lru_cache(maxsize=1024, typed=True)
def _one_copy(reason: str) -> str:
    """Thousands of hosts give the same reasons."""
    return reason


def _in_folder(parent: Path) -> list[Path]:
    """The traces in a folder. A fleet stands for its hosts' recordings."""
    paths = []
    for entry in inputs.paths_in(parent):
        paths += _in_folder(entry) if is_fleet(entry) else [entry]
    return paths


def _whole(given: Loadable, options: Options) -> Fingerprint:
    source = inputs.load(given, options)
    if options.selects and source.trace is None:
        raise InputError(
            f"{source.name} is already reduced, and cannot be cut or split. Give its trace."
        )
    return source.whole


def _on_this_host(reduce: Reduce, paths: list[Path], jobs: int | None) -> Iterable[Batch]:
    jobs = jobs or (len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1)
    if jobs > 1 and len(paths) >= _WORTH_A_POOL and Path("-") not in paths:
        return _on_pool(reduce, paths, jobs)
    return map(reduce, batches(paths, 1))


def _reduce(options: Options, named: set[Path], rows_only: bool, paths: Sequence[Path]) -> Batch:
    results: Batch = []
    for path in paths:
        try:
            if path.absolute() not in named:
                inputs.check_is_stored(path)
                # A fingerprint that lies among traces is often their own pool, saved there earlier.
                if inputs.kind_of(path) not in ("trace", "record"):
                    raise InputError(
                        f"{path}: only traces and recordings are pooled from a folder."
                    )
            whole = _whole(path, options)
        except InputError as error:
            results.append(str(error))
            continue
        if rows_only:
            whole.parts, whole.phases = {}, []
        results.append(whole)
    return results


def batches(paths: list[Path], processes: int) -> list[list[Path]]:
    size = max(1, min(_LARGEST_BATCH, len(paths) // (processes * _BATCHES_A_PROCESS)))
    return [paths[first : first + size] for first in range(0, len(paths), size)]


def _leave_signals_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _on_pool(reduce: Reduce, paths: list[Path], jobs: int) -> Iterator[Batch]:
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
