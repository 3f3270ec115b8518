"""perfprint tune"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractors.cli import common
from extractors.errors import HostError, InputError

if TYPE_CHECKING:
    from extractors.store.fits import Fit
    from extractors.tune.run import Tuner


def tune(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]")] = None,
    target: Annotated[str | None, typer.Option(metavar="REF", help="What to reproduce.")] = None,
    maximize: Annotated[
        str | None, typer.Option(metavar="FEATURE", help="In place of a target.")
    ] = None,
    space: Annotated[
        Path | None, typer.Option(metavar="YAML", help="The knobs: a file, or einsum.")
    ] = None,
    knobs: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KNOB=V1,V2", help="Fix or narrow a knob of the space."),
    ] = None,
    features: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Fit only these.")
    ] = None,
    tolerance: Annotated[float, typer.Option(min=0.001, max=1, help="As a fraction.")] = 0.05,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: common.LlcSize = None,
    extra_pass: common.ExtraPass = None,
    device: common.DeviceOption = common.Device.cpu,
    gpu: common.Gpu = 0,
    threads: Annotated[int | None, typer.Option(min=1, help="Of a built-in kernel.")] = None,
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
        str | None, typer.Option("--time", "--max-time", help="Stop exploring after, as in 5min.")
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
    """Find the knobs that reproduce a fingerprint: of the mix kernel, or of your own command."""
    from extractors import api
    from extractors import inputs as references
    from extractors.features.extraction import Options
    from extractors.kernels.config import parse_settings
    from extractors.store import folder as store
    from extractors.tune import run as tuning
    from extractors.tune import space as spaces

    if resume and not output:
        raise InputError("--resume needs the search's folder: perfprint tune --resume -o DIR.")
    if knobs and not space:
        raise InputError("--set changes a space. Give one, as in --space einsum.")
    resume = bool(resume and output and (store.is_run(output) or not (target or maximize)))
    is_read = knobs or not resume  # a stored search has its own copy
    wanted = spaces.load(space, parse_settings(knobs or [])) if space and is_read else None
    if resume and output:
        problem = tuning.stored_problem(output, here=scheduler is None)
        if wanted and problem.space and wanted.knobs != problem.space.knobs:
            raise InputError(
                f"{output} searched other knobs. Leave out --set, or use a new folder."
            )
    else:
        request = common.request(counters, llc_size, common.words(extra_pass))
        found = references.load(target, Options(cores, cpu, steady=steady)) if target else None
        problem = tuning.Problem(
            target=tuning.one_target(found, target) if found and target else None,
            maximize=maximize or "",
            only=api.feature_names(features or ()),
            tolerance=tolerance,
            space=wanted,
            command=command or [],
            counters=request.mode,
            llc_size=request.llc_size,
            tlb="tlb" in request.passes,
            threads=threads,
            device=device.value,
            gpu=gpu,
            seed=seed,
        )
    problem.evaluations = evaluations or problem.evaluations
    problem.seconds = common.seconds("--time", time) if time else None
    lost: list[str] = []
    if scheduler is None:
        fit = _search(tuning.Tuner(problem), output, resume, as_json)
    else:
        from extractors.fleet.cluster import connect
        from extractors.fleet.tuning import tuner_on

        with connect(scheduler) as cluster:
            tuner, spread = tuner_on(cluster, problem, common.seconds("--timeout", timeout))
            fit, lost = _search(tuner, output, resume, as_json), spread.lost
    if lost:
        raise HostError(f"The fit is whole, but hosts were lost: {'; '.join(lost)}.")
    if check and not fit.converged:
        raise typer.Exit(1)


def _search(tuner: "Tuner", output: Path | None, resume: bool, as_json: bool) -> "Fit":
    from extractors.report import fits, terminal
    from extractors.store import folder as store

    problem = tuner.problem
    path = output or store.default_path(f"tune-{tuner.goal.name or problem.maximize}")
    if not (problem.space and problem.space.result):
        terminal.note(tuner.plan.announcement(), "dim")
    try:
        with common.progress_bar(log_when_piped=True) as progress:
            fit = tuner.run(path, progress, resume)
    except KeyboardInterrupt:
        terminal.note(f"Interrupted. Continue with: perfprint tune --resume -o {path}")
        raise typer.Exit(130) from None
    common.print_json(fit.to_dict() | {"path": str(path)}) if as_json else fits.show_fit(fit)
    terminal.warn(fit.warnings)
    terminal.note(f"Stored in {path}")
    return fit
