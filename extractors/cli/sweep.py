"""perfprint sweep"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractors.cli import common, fleet
from extractors.errors import InputError

if TYPE_CHECKING:
    from extractors.features.runs import Run
    from extractors.fingerprint import Fingerprint
    from extractors.store.folder import Manifest
    from extractors.sweep.run import Settings

_NEAREST_SHOWN = 5


def sweep(
    config: Annotated[
        str | None, typer.Argument(metavar="[CONFIG]", help="A YAML file or a built-in sweep.")
    ] = None,
    kernel: Annotated[str | None, typer.Option(help="Sweep this kernel alone.")] = None,
    knobs: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KNOB=V1,V2", help="Values, or a range: size=4KiB..1GiB."),
    ] = None,
    counters: common.CountersOption = common.Counters.auto,
    llc_size: common.LlcSize = None,
    extra_pass: common.ExtraPass = None,
    device: common.DeviceOption = common.Device.cpu,
    gpu: common.Gpu = 0,
    against: common.Against = None,
    cores: common.Cores = None,
    cpu: common.Cpu = None,
    output: common.RunFolder = None,
    repeats: Annotated[int | None, typer.Option(min=1, max=10_000, help="Slices a point.")] = None,
    isa: Annotated[str | None, typer.Option(help="avx512, avx2, sse2 or neon.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**48, help="For hashed orders.")] = 0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the points and stop.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in -o DIR.")] = False,
    every_point: Annotated[bool, typer.Option("--points", help="List every point.")] = False,
    scheduler: common.Scheduler = None,
    timeout: common.Timeout = "30min",
    csv: common.Csv = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Run microbenchmarks on this host, store the run, and match its points."""
    from extractors import api
    from extractors.features.extraction import Options
    from extractors.fingerprint import value_rows
    from extractors.kernels import config as configs
    from extractors.store import folder as store
    from extractors.sweep import run as sweeps

    common.check_outputs(force, csv)
    # The built-in fingerprints are all of CPUs.
    references = (
        api.targets(against or (), Options(cores, cpu)) if against or device == "cpu" else []
    )
    request = common.request(counters, llc_size, ["l2", *common.words(extra_pass)])
    settings = sweeps.Settings(request, isa, seed, device.value, gpu)
    if resume and not output and config and store.is_run(Path(config)):
        output, config = Path(config), None
    if resume and not output:
        raise InputError("--resume needs the run's folder: perfprint sweep --resume -o DIR.")

    wanted = None
    if not resume or config or kernel or knobs:
        wanted = configs.load(config, kernel, configs.parse_settings(knobs or []), settings.kind)
        wanted.repeats = repeats or wanted.repeats
    path = output or store.default_path(wanted.name if wanted else "")
    if scheduler is not None:
        from extractors.fleet.dispatch import SweepJob

        if dry_run or csv or every_point:
            raise InputError("--dry-run, --points and --csv are for one host. Leave them out.")
        job = SweepJob(config=wanted, settings=settings) if wanted else None
        place = fleet.Place(scheduler, path, common.seconds("--timeout", timeout), resume)
        return fleet.measure("sweep", job, place, references if against else [], as_json)

    manifest = sweeps.plan(wanted, settings) if wanted else None
    if resume and (store.is_run(path) or not manifest):
        planned, manifest = sweeps.to_resume(path, manifest), None
    else:
        assert manifest
        planned = manifest
    if dry_run:
        return _show_plan(planned, as_json)

    run = measure(manifest, planned, path, settings)
    common.write_csv(csv, value_rows(run.points), force)
    return show(run, references, bool(against), every_point, as_json)


def measure(
    manifest: "Manifest | None", planned: "Manifest", path: Path, settings: "Settings"
) -> "Run":
    """With no `manifest`, continues the run in `path`."""
    from extractors import api
    from extractors.report import terminal
    from extractors.store import folder as store

    if manifest:
        store.check_unused(path)
    terminal.note(planned.counters.announcement(), "dim")
    try:
        with common.progress_bar() as progress:
            return api.measure(manifest, path, settings, progress)
    except KeyboardInterrupt:
        if store.is_run(path):
            terminal.note(f"Interrupted. Continue with: perfprint sweep --resume -o {path}")
        raise typer.Exit(130) from None


def _show_plan(manifest: "Manifest", as_json: bool) -> None:
    from extractors.report import terminal
    from extractors.sweep.run import expected_seconds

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
    run: "Run", references: "list[Fingerprint]", in_detail: bool, every_point: bool, as_json: bool
) -> None:
    from extractors.match.ranking import Comparison, rank
    from extractors.report import matches, sweeps, terminal

    everything = rank(run.points, references)
    nearest = Comparison(everything.best(), everything.not_comparable)
    if as_json:
        common.print_json(run.to_dict() | nearest.to_dict())
    else:
        sweeps.show_run(run, every_point)
        if nearest.matches:
            matches.show_ranking(
                nearest.matches[:_NEAREST_SHOWN], "Nearest point to each reference"
            )
        if nearest.matches and in_detail:
            matches.show_match(nearest.matches[0])
        elif nearest.matches and nearest.matches[0].partial:
            terminal.say(f"The first rests on {', '.join(nearest.matches[0].features)} alone.")
        matches.show_not_comparable(nearest)
        if run.manifest.provenance:
            terminal.say(run.manifest.provenance)
    terminal.warn(run.warnings)
    terminal.note(f"Stored in {run.path}")
