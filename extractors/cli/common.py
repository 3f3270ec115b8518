"""Options and output that several commands share."""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractors.errors import InputError, choices, quoted

if TYPE_CHECKING:
    from extractors.sources.choose import Request

_REDRAW_SECONDS = 0.1


class Counters(str, Enum):
    auto = "auto"
    pmu = "pmu"
    simulate = "simulate"
    none = "none"


class Device(str, Enum):
    cpu = "cpu"
    cuda = "cuda"
    hip = "hip"
    opencl = "opencl"


def _positive(number: float | None) -> float | None:
    if number is not None and not (math.isfinite(number) and number >= 1e-3):
        raise typer.BadParameter("expected a number above zero.")
    return number


Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an output file that exists.")]
Csv = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Also write a table.")]
CountersOption = Annotated[
    Counters, typer.Option("--counters", case_sensitive=False, help="Where counts come from.")
]
DeviceOption = Annotated[
    Device, typer.Option("--device", case_sensitive=False, help="What to measure.")
]
Gpu = Annotated[int, typer.Option(min=0, max=4095, help="Which of the visible devices.")]
LlcSize = Annotated[
    str | None, typer.Option(metavar="SIZE", help="The LLC to simulate. [default: this host's]")
]
ExtraPass = Annotated[
    list[str] | None, typer.Option(metavar="tlb", help="When simulating, the TLBs too.")
]
RunFolder = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="DIR", help="[default: under ./runs]")
]
Against = Annotated[
    list[str] | None,
    typer.Option(
        "--against",
        metavar="REF",
        help="A run, fingerprint, trace, folder of those, or built-in name. [default: built-ins]",
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on the hosts of this Dask cluster.")
]
Timeout = Annotated[str, typer.Option(help="With --scheduler, give a host up after this.")]
Cpu = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL", help="The CPU of a trace: intel, amd, arm, or a model as in zen4."
    ),
]
Steady = Annotated[bool, typer.Option("--steady", help="Leave out a trace's warm-up and idle.")]
Cores = Annotated[
    float | None,
    typer.Option(callback=_positive, help="Busy logical CPUs, where a trace does not give them."),
]


def words(given: Sequence[str] | None) -> list[str]:
    """A repeatable option whose values may also be joined by commas."""
    return [
        word.strip().lower() for text in given or () for word in text.split(",") if word.strip()
    ]


def seconds(option: str, text: str) -> float:
    from extractors import units

    try:
        return units.parse_seconds(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}.") from None


def request(counters: Counters, llc_size: str | None, extra_passes: Sequence[str]) -> "Request":
    from extractors import units
    from extractors.sources.choose import Request
    from extractors.sources.valgrind import FEATURES

    for name in (name for name in extra_passes if name not in FEATURES):
        raise InputError(
            f"--extra-pass: there is no pass {quoted(name)}. {choices(name, FEATURES)}"
        )
    try:
        size = int(units.parse_number(llc_size)) if llc_size else None
    except ValueError as error:
        raise InputError(f"--llc-size: {error}") from None
    passes = tuple(each for each in FEATURES if each == "llc" or each in extra_passes)
    return Request(counters.value, size, passes)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=1, allow_nan=False))


def check_outputs(force: bool, *paths: Path | None) -> None:
    from extractors import files

    for path in filter(None, paths):
        files.check_new(path, force)


def write_csv(path: Path | None, rows: Sequence[Mapping[str, object]], force: bool) -> None:
    from extractors import files
    from extractors.report.spreadsheet import to_csv

    if path:
        files.create(path, to_csv(rows), force)


@contextmanager
def progress_bar(log_when_piped: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Draws only when called, between slices: a refresh thread would disturb the timing."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from extractors.report import terminal

    console = terminal.console(stderr=True)
    activity = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), activity)
    bar = Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    )
    task, drawn, last = bar.add_task(""), 0.0, ""

    def update(text: str, done: int, planned: int) -> None:
        nonlocal drawn, last
        if log_when_piped and not console.is_terminal and done > bar.tasks[0].completed:
            terminal.note(f"{done} of at most {planned}: {text}")
            drawn = 0
        if time.monotonic() - drawn > _REDRAW_SECONDS or (text != last and text[:1].isupper()):
            bar.update(task, description=text[:44], completed=done, total=planned, refresh=True)
            drawn, last = time.monotonic(), text

    if not console.is_terminal:
        yield update
        return
    with bar:
        yield update
