"""Options and output that several commands share."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from extractors.base.errors import InputError, PartialResultError, PerfprintError, quoted
from extractors.cli import typed

if TYPE_CHECKING:
    from extractors.analysis.fleets import Fleet
    from extractors.model.fingerprint import Fingerprint

T = TypeVar("T")


class Counters(str, Enum):
    auto = "auto"
    pmu = "pmu"
    simulate = "simulate"
    none = "none"


class Simulators(str, Enum):
    builtin = "builtin"
    callgrind = "callgrind"


class DeviceApi(str, Enum):
    cpu = "cpu"
    cuda = "cuda"
    hip = "hip"
    opencl = "opencl"


Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an output file that exists.")]
Csv = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Also write the result as CSV.")
]
CountersOption = Annotated[
    Counters,
    typer.Option(
        "--counters",
        case_sensitive=False,
        help="Read hardware counters (pmu), simulate the caches, or only time (none).",
    ),
]
DeviceOption = Annotated[
    DeviceApi,
    typer.Option(
        "--device", case_sensitive=False, help="Measure the CPU, or a GPU through this API."
    ),
]
Gpu = Annotated[int, typer.Option(min=0, max=4095, help="The number of the GPU.")]
LlcSize = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE", help="Simulate a last-level cache of this size. [default: this host's]"
    ),
]
SimulatorOption = Annotated[
    Simulators | None,
    typer.Option(
        "--simulator",
        case_sensitive=False,
        help="The cache simulator. [default: builtin, where it builds]",
    ),
]
ExtraPass = Annotated[
    list[str] | None,
    typer.Option(metavar="tlb", help="When simulating, also give TLB misses for 4KiB pages."),
]
RunFolder = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="DIR", help="Where to store the run. [default: under ./runs]"
    ),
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
Timeout = Annotated[str, typer.Option(help="With --scheduler, how long to wait for a host.")]
Cpu = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL", help="The CPU of a trace: intel, amd, arm, or a model as in zen4."
    ),
]
Steady = Annotated[bool, typer.Option("--steady", help="Leave out a trace's warm-up and idle.")]
Cores = Annotated[
    float | None,
    typer.Option(help="Busy logical CPUs, where a trace does not give them."),
]
Knobs = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KNOB=V1,V2", help="A knob's values, or a range, as in size=4KiB..1GiB."
    ),
]


@contextmanager
def showing_partial_result(show: Callable[[T], None]) -> Iterator[None]:
    """What a failed job had measured is printed before its error is."""
    try:
        yield
    except PartialResultError as error:
        if error.result is not None:
            show(error.result)
        raise


def show_fleet(fleet: "Fleet", references: "list[Fingerprint]", as_json: bool) -> None:
    from extractors.base import documents
    from extractors.report import fleets, terminal

    if as_json:
        head = {"format": documents.FORMAT, "path": str(fleet.path)}
        print_json(head | fleets.to_dict(fleet, references))
    else:
        terminal.show(fleets.sections(fleet, references))
    terminal.note(f"Stored in {fleet.path}")


def print_json(document: object) -> None:
    print(json.dumps(document, indent=1, allow_nan=False))


def check_outputs(force: bool, *paths: Path | None) -> None:
    from extractors.analysis import outputs

    outputs.check(paths, typed.inputs(), force)


def write_files(force: bool, *outputs: tuple[Path | None, Callable[[], str]]) -> None:
    """Each is a path, if one was given, and what makes its text. One failure costs no other."""
    from extractors.base import files
    from extractors.report import terminal

    failures = []
    for path, text in outputs:
        try:
            if path:
                files.create(path, text(), force)
                terminal.note(f"Wrote {path}")
        except PerfprintError as error:
            failures.append(error)
    for failure in failures[:-1]:
        terminal.note(f"error: {failure}", "red")
    if failures:
        raise failures[-1]


def pairs(flag: str, settings: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for setting in settings or ():
        key, _, value = (part.strip() for part in setting.partition("="))
        if key in found:
            raise InputError(f"{flag}: {quoted(key)} is given twice. Keep one.")
        found[key] = value
    return found
