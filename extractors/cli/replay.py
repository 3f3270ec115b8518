"""perfprint replay"""

from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common, sweep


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
    from extractors import documents
    from extractors.kernels.values import parse_settings
    from extractors.report import terminal
    from extractors.store.fits import load_fit
    from extractors.tune import replay as replays

    fit = load_fit(folder)
    if export:
        replays.export(fit, export)
        terminal.note(fit.provenance())
        terminal.note(f"Wrote {export}. Build it with make, and run ./proxy.")
        return common.print_json({"format": fit.format, "path": str(export)}) if as_json else None

    counting = {
        "counters": counters,
        "llc_size": llc_size,
        "simulator": simulator,
        "extra_passes": extra_pass,
    }
    seconds = documents.seconds("duration", duration)
    job = replays.job_for(fit, seconds, parse_settings(knobs or []), gpu=gpu, **counting)
    with common.progress_bar() as progress:
        run = job.run(output, progress)
    sweep.show(run, [fit.target] if fit.target else [], True, True, as_json)
    if not as_json:
        terminal.suggest("to compare it with a replay on another host", "report", run.path, "OTHER")
    return None
