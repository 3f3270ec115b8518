"""Refuses a command's output files before any work is spent on them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from extractors import readers
from extractors.analysis import inputs
from extractors.base import files
from extractors.base.errors import InputError


def check(outputs: Iterable[Path | None], read: Iterable[str | Path], overwrite: bool) -> None:
    """`read` is what the command was given to read, which not even `overwrite` may replace."""
    given = [*filter(None, outputs)]
    check_distinct(given)
    if existing := [path for path in given if path.is_file()]:
        for source in (path for name in read for path in _files_behind(name)):
            if same := next((path for path in existing if _is_same(path, source)), None):
                raise InputError(
                    f"{same} is an input of this command, and is never replaced. "
                    "Choose another name, outside any input folder."
                )
    for path in given:
        files.check_new(path, overwrite)


def check_distinct(outputs: Iterable[Path | None]) -> None:
    seen = set()
    for path in filter(None, outputs):
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"Two outputs have the same name, {path}. Give each its own.")
        seen.add(real)


def check_folder(path: Path) -> None:
    """For a folder that outputs are to be put in, which need not exist yet."""
    files.check_outside_runs(path)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give the name of a folder.")


def _files_behind(name: str | Path) -> Iterator[Path]:
    """The files that reading it opens. A run's own are left out: nothing may write those."""
    path = Path("/dev/stdin" if str(name) == "-" else name)
    if not os.path.isdir(path):  # noqa: PTH112 - a name too long is no error here
        yield path
    elif readers.is_workload(path):
        yield from path.iterdir()
    elif inputs.kind_of(path) == "folder":
        for entry in inputs.paths_in(path):
            yield from _files_behind(entry)


def _is_same(output: Path, source: Path) -> bool:
    with suppress(OSError):  # a built-in name, or a missing file that reading will report
        return output.samefile(source)
    return False
