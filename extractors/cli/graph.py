"""perfprint graph"""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common
from extractors.errors import InputError, quoted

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
    """Say which of a host's ceilings bounds each operation of a sharded model."""
    from extractors import files
    from extractors.graph import ceilings, costs, explorer, reading, summary, totals
    from extractors.graph import measure as measuring
    from extractors.report import terminal
    from extractors.store import folder as store

    common.check_outputs(force, output, fingerprint)
    colours = output and output.with_name(f"{output.name.removesuffix('.json')}.time.json")
    common.check_outputs(force, colours)
    named = [each.resolve() for each in (module, output, colours, fingerprint) if each]
    if twice := next((each for each in named if named.count(each) > 1), None):
        raise InputError(f"{twice} is named twice. Give each file a name of its own.")
    given = _extents(extents or [])
    roofline = ceilings.of_run(host)
    if measure:
        measuring.check_host(roofline, host)

    costing, run = costs.cost(reading.read(module, given), roofline), None
    if measure:
        with common.progress_bar() as progress:
            run = measuring.measure(costing, store.default_path("einsum"), progress)
    if output and colours:
        files.create(output, json.dumps(explorer.graph(costing)), force)
        files.create(colours, json.dumps(explorer.node_data(costing)), force)
    if fingerprint:
        totals.fingerprint(costing).save(fingerprint, force)

    written = {"graph": output, "node_data": colours, "fingerprint": fingerprint, "run": run}
    paths = {kind: str(path) for kind, path in written.items() if path}
    if as_json:
        common.print_json(totals.to_dict(costing) | {"files": paths})
    else:
        summary.show_costing(costing, top)
    terminal.warn(costing.warnings)
    if paths:
        terminal.note(f"Wrote {', '.join(paths.values())}")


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
