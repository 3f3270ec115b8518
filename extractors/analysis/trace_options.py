"""Refuses an option for reading traces where no input is one that it could change."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from extractors.analysis import inputs
from extractors.analysis.extraction import Options
from extractors.analysis.inputs import Input, Kind, Loadables
from extractors.base.arguments import refuse_unused
from extractors.base.errors import InputError
from extractors.model.fingerprint import Fingerprint


def check(options: Options, given: Loadables, workloads: Iterable[Fingerprint]) -> None:
    """`workloads` are those that were read from `given`, with these options."""
    if options.cpu:
        has_trace = "trace" in _kinds(given)
        refuse_unused("here: no input is another tool's trace", cpu=not has_trace)
    if (options.steady or options.cores) and not any(
        kind in ("trace", "record", "fleet") for kind in _kinds(given)
    ):
        refuse_unused("here: no input is a trace or a recording", steady=options.steady)
        refuse_unused(
            "here: each input has its own number of busy CPUs, or no DRAM rate",
            cores=all(workload.cores != options.cores for workload in workloads),
        )


def path_of(source: object) -> Path | None:
    """The file, folder or standard input that it names. None for a built-in name or a result."""
    if isinstance(source, str | Path) and (str(source) == "-" or os.path.exists(source)):  # noqa: PTH110 - a name too long is no error here
        return Path(source)
    return None


def _kinds(given: Loadables) -> Iterator[Kind]:
    for source in inputs.several(given):
        if path := path_of(source.path if isinstance(source, Input) else source):
            with suppress(InputError):  # a bad file in a folder has been reported already
                kind = inputs.kind_of(path)
                yield from _kinds(inputs.paths_in(path)) if kind == "folder" else [kind]
