"""perfprint tune"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractors.cli import common

if TYPE_CHECKING:
    from extractors.store.fits import Fit


def tune(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]")] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            metavar="REF", help="What to reproduce. Repeat it for the same service on another host."
        ),
    ] = None,
    maximize: Annotated[
        str | None,
        typer.Option(
            metavar="FEATURE", help="Make this feature as high as possible, with no target."
        ),
    ] = None,
    space: Annotated[
        Path | None, typer.Option(metavar="YAML", help="The knobs: a file, or einsum.")
    ] = None,
    kernel: Annotated[
        str | None,
        typer.Option(metavar="FILE.c", help="Your own kernel, with the values in FILE.yaml."),
    ] = None,
    knobs: common.Knobs = None,
    features: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Fit only these.")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(min=0.001, max=1, help="How far off a feature may be, as in 0.05.")
    ] = 0.05,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: common.LlcSize = None,
    simulator: common.SimulatorOption = None,
    extra_pass: common.ExtraPass = None,
    device: common.DeviceOption = common.DeviceApi.cpu,
    gpu: common.Gpu = 0,
    threads: Annotated[
        int | None, typer.Option(min=1, help="The threads that the kernel runs.")
    ] = None,
    cores: common.Cores = None,
    cpu: common.Cpu = None,
    steady: common.Steady = False,
    evaluations: Annotated[
        int | None,
        typer.Option(
            "--evaluations", "--max-evaluations", min=2, help="[default: 30; with --space, 40]"
        ),
    ] = None,
    time: Annotated[
        str | None, typer.Option("--time", "--max-time", help="A time limit, as in 5min.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**48)] = 0,
    output: common.RunFolder = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the search in -o DIR.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 unless it converges.")] = False,
    scheduler: common.Scheduler = None,
    timeout: common.Timeout = "30min",
    as_json: common.Json = False,
) -> None:
    """Find the settings that make a benchmark match production.

    The benchmark is a built-in proxy, a kernel of yours, or your own command.
    """
    from extractors.api.tune import tune_to
    from extractors.kernels.values import parse_settings
    from extractors.report import terminal

    show = partial(_show, as_json=as_json)
    with (
        common.showing_partial_result(show),
        terminal.progress_bar(log_when_piped=True) as progress,
    ):
        fit = tune_to(
            target or None,
            maximize=maximize or "",
            features=features or (),
            tolerance=tolerance,
            space=space,
            kernel=kernel,
            knobs=parse_settings(knobs or []),
            command=command or (),
            threads=threads,
            counters=counters,
            llc_size=llc_size,
            simulator=simulator,
            extra_passes=extra_pass or (),
            device=device,
            gpu=gpu,
            cores=cores,
            cpu=cpu,
            steady=steady,
            evaluations=evaluations,
            max_time=time,
            seed=seed,
            output=output,
            resume=resume,
            scheduler=scheduler,
            timeout=timeout,
            progress=progress,
        )
    show(fit)
    if check and not fit.converged:
        raise typer.Exit(1)


def _show(fit: "Fit", as_json: bool) -> None:
    from extractors.report import fits, terminal

    if as_json:
        common.print_json(fit.to_dict() | {"path": str(fit.path)})
    else:
        terminal.show(fits.sections(fit))
    terminal.warn(fit.warnings)
    terminal.note(f"Stored in {fit.path}")
    if not as_json:
        terminal.suggest(fits.next_step(fit))
