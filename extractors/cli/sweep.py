"""perfprint sweep"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common, typed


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
    from extractors.report import sweeps, terminal
    from extractors.report.spreadsheet import to_csv
    from extractors.store import folder
    from extractors.sweep.job import SweepJob, expected_seconds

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
        plan = job.plan(output)
        if as_json:
            return common.print_json(sweeps.plan_to_dict(plan, expected_seconds(plan)))
        return terminal.show(sweeps.plan_sections(plan, expected_seconds(plan)))

    with terminal.progress_bar() as progress:
        run = job.run(output, progress)
    if as_json:
        common.print_json(sweeps.to_dict(run, references, bool(against)))
    else:
        terminal.show(sweeps.sections(run, references, bool(against), every_point))
    terminal.warn(run.warnings)
    terminal.note(f"Stored in {run.path}")
    common.write_files(force, (csv, lambda: to_csv(value_rows(run.points))))
    return None if as_json else terminal.suggest(sweeps.next_step(run, against or []))
