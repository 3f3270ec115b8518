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
    knobs: Annotated[
        list[str] | None, typer.Option("--set", metavar="KNOB=V1,V2", help="As in threads=1,8.")
    ] = None,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The LLC to simulate. [default: the fit's]")
    ] = None,
    extra_pass: common.ExtraPass = None,
    gpu: common.Gpu = 0,
    output: common.RunFolder = None,
    as_json: common.Json = False,
) -> None:
    """Run a fitted proxy, here or on another host, and store an ordinary run."""
    from extractors.kernels import config
    from extractors.report import terminal
    from extractors.store import folder as store
    from extractors.store.fits import load_fit
    from extractors.sweep import run as sweeps
    from extractors.tune import replay as replays

    fit = load_fit(folder)
    if export:
        replays.export(fit, export)
        terminal.note(fit.provenance())
        terminal.note(f"Wrote {export}. Build it with make, and run ./proxy.")
        return common.print_json({"format": fit.format, "path": str(export)}) if as_json else None

    wanted = replays.sweep_of(
        fit, common.seconds("--duration", duration), config.parse_settings(knobs or [])
    )
    llc_size = llc_size or (str(fit.llc_bytes) if "simulated" in fit.source else None)
    request = common.request(counters, llc_size, ["l2", *common.words(extra_pass)])
    settings = sweeps.Settings(request, device=fit.device, gpu=gpu)
    manifest = sweeps.plan(wanted, settings)
    manifest.provenance = fit.provenance()
    run = sweep.measure(manifest, manifest, output or store.default_path("replay"), settings)
    return sweep.show(run, [fit.target] if fit.target else [], True, True, as_json)
