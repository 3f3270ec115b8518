"""perfprint sweep"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractors.cli import common, typed

if TYPE_CHECKING:
    from extractors.analysis.runs import Run
    from extractors.model.fingerprint import Fingerprint
    from extractors.store.manifest import Manifest

_NEAREST_SHOWN = 3
_WORTH_RANKING = 10  # points, against the built-in references that nobody asked for


def sweep(
    config: Annotated[
        str | None, typer.Argument(metavar="[CONFIG]", help="A YAML file or a built-in sweep.")
    ] = None,
    kernel: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE.c", help="Sweep this kernel alone: a built-in, or your own."
        ),
    ] = None,
    knobs: common.Knobs = None,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: common.LlcSize = None,
    simulator: common.SimulatorOption = None,
    extra_pass: common.ExtraPass = None,
    device: common.DeviceOption = common.DeviceApi.cpu,
    gpu: common.Gpu = 0,
    against: common.Against = None,
    refine: Annotated[
        bool, typer.Option(help="With --against, also search for a nearer stride point.")
    ] = True,
    cores: common.Cores = None,
    cpu: common.Cpu = None,
    output: common.RunFolder = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="How many times to time each point.")
    ] = None,
    isa: Annotated[
        str | None, typer.Option(help="Vector instructions: avx512, avx2, sse2 or neon.")
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**48, help="Seeds the random access orders.")
    ] = 0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the points and stop.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in -o DIR.")] = False,
    every_point: Annotated[bool, typer.Option("--points", help="List every point.")] = False,
    scheduler: common.Scheduler = None,
    timeout: common.Timeout = "30min",
    csv: common.Csv = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Measure this host's caches and memory with microbenchmarks."""
    from extractors.analysis import inputs, outputs, trace_options
    from extractors.analysis.extraction import Options
    from extractors.api import analysis
    from extractors.base import files
    from extractors.kernels.values import parse_settings
    from extractors.model.fingerprint import value_rows
    from extractors.report.spreadsheet import to_csv
    from extractors.store import folder
    from extractors.sweep.job import SweepJob

    if scheduler is None:
        typed.refuse("without --scheduler", "--timeout")
    else:
        typed.refuse("with --scheduler: it is for one host", "--dry-run", "--points", "--csv")
    if dry_run:
        typed.refuse("with --dry-run, which measures nothing", "--csv", "--against")
    if not against:
        typed.refuse("without --against", "--refine", "--no-refine", "--cores", "--cpu")
    if resume and not output and config and folder.is_run(Path(config)):
        output, config = Path(config), None
    outputs.check_distinct([output, csv])
    if csv:
        files.check_outside_runs(csv, new_run=output)
    references, options = [], Options(cores, cpu)
    if against or (device == "cpu" and scheduler is None):  # the built-ins are all of CPUs
        references = inputs.workloads_of(analysis.references(against or (), options))
        trace_options.check(options, against or (), references)
    counting = {
        "counters": counters,
        "llc_size": llc_size,
        "simulator": simulator,
        "extra_passes": extra_pass,
    }
    settings = {"device": device, "gpu": gpu, "isa": isa, "seed": seed, "resume": resume}
    job = SweepJob.of(config, kernel, parse_settings(knobs or []), repeats, **counting, **settings)
    own = job.config.user_kernels.values() if job.config else ()
    sources = [Path(kernel.folder, name) for kernel in own for name in kernel.files]
    outputs.check([csv], [*typed.inputs(), *sources], force)
    job.refine_toward = references if against and refine else []
    if scheduler is not None:
        from extractors.fleet.dispatch import run_on_fleet

        show_fleet = partial(common.show_fleet, references=references, as_json=as_json)
        with common.showing_partial_result(show_fleet):
            return show_fleet(
                run_on_fleet(job, scheduler, output=output, timeout=timeout, resume=resume)
            )
    if dry_run:
        if output and not resume:
            folder.check_unused(output)
        return _show_plan(job.plan(output), as_json)

    with common.progress_bar() as progress:
        run = job.run(output, progress)
    show(run, references, bool(against), every_point, as_json, homes_in=bool(against))
    common.write_files(force, (csv, lambda: to_csv(value_rows(run.points))))
    return None if as_json else _suggest(run, against or [])


def _suggest(run: "Run", against: list[str]) -> None:
    from extractors.report import sweeps, terminal

    if sweeps.is_for_predictions(run):
        purpose = "to estimate a recorded service's speed on another host"
        terminal.suggest(purpose, "predict", "RECORDING", "--host", run.path, "--host", "OTHER")
    else:
        references = (word for each in against for word in ("--against", each))
        terminal.suggest(
            "for a page with plots", "report", run.path, *references, "-o", "page.html"
        )


def _show_plan(manifest: "Manifest", as_json: bool) -> None:
    from extractors.report import terminal
    from extractors.sweep.job import expected_seconds

    seconds = expected_seconds(manifest)
    if as_json:
        points = [
            {"name": p.label, "kernel": p.kernel, "params": p.params} for p in manifest.points
        ]
        common.print_json(
            {"format": manifest.format, "points": points, "expected_seconds": seconds}
        )
        return
    for point in manifest.points:
        terminal.say(point.label)
    terminal.say(f"{len(manifest.points)} points, expected to take about {max(seconds, 1):.0f} s.")


def show(
    run: "Run",
    references: "list[Fingerprint]",
    in_detail: bool,
    every_point: bool,
    as_json: bool,
    homes_in: bool = False,
) -> None:
    from extractors.match.ranking import Comparison, rank
    from extractors.report import answers, matches, refinement, sweeps, terminal

    everything = rank(run.points, references)
    nearest = Comparison(everything.best(), everything.not_comparable)
    strides = refinement.matched(run, references) if homes_in else []
    if as_json:
        refined = refinement.to_dict(strides) if strides else {}
        common.print_json(run.to_dict() | nearest.to_dict() | refined)
    else:
        verdicts = refinement.verdicts(run, nearest.matches) if homes_in else []
        if in_detail and not homes_in and nearest.matches:
            verdicts = answers.of_match(nearest.matches[0])
        terminal.answer(verdicts or answers.of_run(run))
        sweeps.show_run(run, every_point)
        if not in_detail and (sweeps.is_for_predictions(run) or len(run.points) < _WORTH_RANKING):
            nearest = Comparison([], {})
        if len(nearest.matches) > 1 or (nearest.matches and not in_detail):
            matches.show_ranking(
                nearest.matches[:_NEAREST_SHOWN], "Nearest point to each reference"
            )
        if nearest.matches and in_detail:
            matches.show_match(nearest.matches[0])
        for each in strides:
            terminal.show(matches.gaps_table(each), refinement.settings_text(each))
        if in_detail:
            matches.show_not_comparable(nearest)
        if run.manifest.provenance:
            terminal.say(run.manifest.provenance)
    terminal.warn(run.warnings)
    terminal.note(f"Stored in {run.path}")
