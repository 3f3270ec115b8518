"""perfprint graph"""

import re
from pathlib import Path
from typing import Annotated

import typer

from extractors.base.errors import InputError, quoted
from extractors.cli import common, typed

_MAX_EXTENT = 2**31 - 1


def graph(
    module: Annotated[
        Path, typer.Argument(metavar="MODULE.mlir", help="StableHLO, as JAX's as_text() gives it.")
    ],
    host: Annotated[Path, typer.Option(metavar="DIR", help="A sweep that measured the peaks.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="FILE.json", help="For Model Explorer, with FILE.time.json."
        ),
    ] = None,
    extents: Annotated[
        list[str] | None,
        typer.Option("--extent", metavar="[NAME=]N", help="Inputs' dynamic extents: all, or x.0."),
    ] = None,
    measure: Annotated[
        bool, typer.Option("--measure", help="Time each distinct matrix product here.")
    ] = False,
    fingerprint: Annotated[
        Path | None, typer.Option(metavar="FILE.yaml", help="Save the totals, for match.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="Operations to list.")] = 12,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Say what limits each operation of an ML model on a host."""
    from extractors.api.measure import cost_graph
    from extractors.report import graphs, terminal

    if as_json:
        typed.refuse("with --json, which lists every operation", "--top")
    with terminal.progress_bar() as progress:
        found = cost_graph(
            module,
            host,
            extents=_extents(extents or []),
            measure=measure,
            output=output,
            fingerprint=fingerprint,
            overwrite=force,
            progress=progress,
        )
    if as_json:
        common.print_json(found.to_dict())
    else:
        terminal.show(graphs.sections(found.costing, top))
    terminal.warn(found.costing.warnings)
    if found.files:
        terminal.note(f"Wrote {', '.join(found.files.values())}")


def _extents(flags: list[str]) -> dict[str, int]:
    found = {}
    for flag in flags:
        name, _, value = (part.strip() for part in flag.rpartition("="))
        if not re.fullmatch(r"[0-9]{1,10}", value) or not 1 <= int(value) <= _MAX_EXTENT:
            raise InputError(
                f"--extent {quoted(flag)}: expected a whole number from 1 to {_MAX_EXTENT}, as in "
                "64 or x.0=64."
            )
        if name in found:
            raise InputError(f"--extent {quoted(flag)}: that extent is given twice. Keep one.")
        found[name] = int(value)
    return found
