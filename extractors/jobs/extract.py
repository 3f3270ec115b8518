"""Many traces reduced at once: in this process, on a process pool, or on a cluster."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from extractors.errors import HostError, InputError
from extractors.features import extraction
from extractors.features.extraction import Options
from extractors.features.population import MEMBERS_KEPT
from extractors.fingerprint import Fingerprint

_WORTH_A_POOL = 16
_LARGEST_BATCH = 32
_BATCHES_A_PROCESS = 4

Result = Fingerprint | str  # or why the trace is unreadable


@dataclass
class Reduced:
    members: list[Fingerprint] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)


def reduce_all(
    named: Sequence[Path | str], options: Options, jobs: int | None, scheduler: str | None
) -> Reduced:
    """A bad file that was found in a folder is listed. One that was named is an error."""
    paths, asked_for = extraction.traces_in(named), set(map(Path, named))
    reduce = partial(_reduce, options, len(paths) > MEMBERS_KEPT)
    jobs = jobs or _usable_cpus()
    if scheduler is not None:
        batches = _on_cluster(reduce, paths, scheduler)
    elif jobs > 1 and len(paths) >= _WORTH_A_POOL and Path("-") not in paths:
        batches = _on_pool(reduce, paths, jobs)
    else:
        batches = map(reduce, _batches(paths, 1))

    found = Reduced()
    for path, result in zip(paths, (each for batch in batches for each in batch), strict=True):
        if isinstance(result, Fingerprint):
            # Every host gives the same reasons, so one copy of each will do.
            result.missing = {sys.intern(k): sys.intern(why) for k, why in result.missing.items()}
            found.members.append(result)
            found.paths.append(path)
        elif path in asked_for:
            raise InputError(result)
        else:
            found.unreadable[str(path)] = result
    if not found.members:
        raise InputError(next(iter(found.unreadable.values())))
    extraction.with_distinct_names(found.members, found.paths)
    return found


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def _reduce(options: Options, rows_only: bool, paths: Sequence[Path]) -> list[Result]:
    results: list[Result] = []
    for path in paths:
        try:
            found = extraction.extract_one(path, options)
        except InputError as error:
            results.append(str(error))
            continue
        if rows_only:
            found.counts, found.parts, found.phases = {}, {}, []
        results.append(found)
    return results


def _batches(paths: list[Path], processes: int) -> list[list[Path]]:
    size = max(1, min(_LARGEST_BATCH, len(paths) // (processes * _BATCHES_A_PROCESS)))
    return [paths[first : first + size] for first in range(0, len(paths), size)]


def _leave_signals_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _on_pool(
    reduce: "partial[list[Result]]", paths: list[Path], jobs: int
) -> Iterator[list[Result]]:
    # Forked, since importing the readers again costs as much as a hundred small traces.
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(jobs, len(paths)), context, _leave_signals_to_parent)
    try:
        yield from pool.map(reduce, _batches(paths, jobs))
    except BrokenProcessPool:
        raise HostError("A reader was killed, perhaps for memory. Try a lower --jobs.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _on_cluster(
    reduce: "partial[list[Result]]", paths: list[Path], address: str
) -> Iterator[list[Result]]:
    from extractors.fleet.cluster import connect

    with connect(address) as cluster:
        batches = _batches([path.absolute() for path in paths], len(cluster.workers))
        yield from cluster.map(reduce, batches)
