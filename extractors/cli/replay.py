"""perfprint replay"""

from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common, typed


def replay(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where tune stored its fit.")],
    duration: Annotated[str, typer.Option(help="How long to measure, as in 30s.")] = "1s",
    export: Annotated[
        Path | None, typer.Option(metavar="DIR2", help="Write the proxy as stand-alone C instead.")
    ] = None,
    knobs: common.Knobs = None,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The LLC to simulate. [default: the fit's]")
    ] = None,
    simulator: Annotated[
        common.Simulators | None, typer.Option(case_sensitive=False, help="[default: the fit's]")
    ] = None,
    extra_pass: common.ExtraPass = None,
    gpu: common.Gpu = 0,
    output: common.RunFolder = None,
    as_json: common.Json = False,
) -> None:
    """Run a proxy that tune has fitted, here or on another host."""
    from extractors.api import tune as api
    from extractors.kernels.values import parse_settings
    from extractors.report import sweeps, terminal
    from extractors.report.blocks import NextStep
    from extractors.store.fits import load_fit

    fit = load_fit(folder)
    if export:
        typed.refuse_all_but(
            "with --export, which writes the proxy as fitted", "--export", "--json"
        )
        api.export_proxy(fit, export)
        terminal.note(fit.provenance())
        terminal.note(f"Wrote {export}. Build it with make, and run ./proxy.")
        return common.print_json({"format": fit.format, "path": str(export)}) if as_json else None

    with terminal.progress_bar() as progress:
        run = api.replay(
            fit,
            duration=duration,
            knobs=parse_settings(knobs or []),
            counters=counters,
            llc_size=llc_size,
            simulator=simulator,
            extra_passes=extra_pass or (),
            gpu=gpu,
            output=output,
            progress=progress,
        )
    targets = [fit.target] if fit.target else []
    if as_json:
        common.print_json(sweeps.to_dict(run, targets))
    else:
        terminal.show(sweeps.replay_sections(run, targets))
    terminal.warn(run.warnings)
    terminal.note(f"Stored in {run.path}")
    if not as_json:
        purpose = "to compare it with a replay on another host"
        terminal.suggest(NextStep(purpose, ["report", run.path, "OTHER"]))
    return None
