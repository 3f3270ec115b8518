"""perfprint predict, and perfprint host"""

from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common

_HOST_HELP = "A sweep's run folder, a host file, or the output of a tool such as MLC or STREAM."


def predict(
    workload: Annotated[
        str, typer.Argument(help="A recording, fingerprint, trace or built-in name.")
    ],
    hosts: Annotated[
        list[str],
        typer.Option(
            "--host",
            metavar="HOST",
            help=f"{_HOST_HELP} A folder of those gives them all. The first is the baseline.",
        ),
    ],
    what_if: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Change the first host: llc, l2, dram_latency, dram_bandwidth, clock or cores, "
            "by a factor (4x) or to a value (96MiB); pages=huge|small; neighbour=stream.",
        ),
    ] = None,
    copies: Annotated[
        int | None, typer.Option(metavar="N", help="Run this many copies on each host.")
    ] = None,
    cpu: common.Cpu = None,
    steady: common.Steady = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.html", help="Also write a page.")
    ] = None,
    csv: common.Csv = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Estimate a workload's speed on other hosts.

    It also says what more cache, bandwidth or cores would buy.
    """
    from extractors.api.predict import predict_speeds, prediction_report
    from extractors.report import predictions, terminal
    from extractors.report.blocks import Answer, NextStep
    from extractors.report.spreadsheet import to_csv

    common.check_outputs(force, output, csv)
    changes = common.pairs("--what-if", what_if)
    found = predict_speeds(workload, hosts, what_if=changes, copies=copies, cpu=cpu, steady=steady)
    if as_json:
        common.print_json(found.to_dict())
    else:
        with_scaling = copies is not None or "cores" in found.predictions[-1].changes
        sections = predictions.sections(found, with_scaling)
        terminal.show([Answer.of(predictions.summary(found)), *sections])
    terminal.warn(found.warnings)
    common.write_files(
        force,
        (output, lambda: prediction_report(found).to_html()),
        (csv, lambda: to_csv(found.rows())),
    )
    if not (as_json or changes):
        purpose = "to see what a larger cache would buy"
        words = ["predict", workload, "--host", hosts[0], "--what-if", "llc=2x"]
        terminal.suggest(NextStep(purpose, words))


def host(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help=f"{_HOST_HELP} All describe one host."),
    ] = None,
    figures: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIGURE=VALUE", help="As in price_per_hour=1.2."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.yaml", help="Save a host file.")
    ] = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Merge a host's measurements into a file for predict."""
    from extractors.api.predict import load_host
    from extractors.report import predictions, terminal
    from extractors.report.blocks import Answer, NextStep, Section

    common.check_outputs(force, output)
    found = load_host(sources or (), common.pairs("--set", figures))
    if as_json:
        common.print_json(found.to_dict())
    else:
        figures_table = Section("", [predictions.host_table(found)])
        terminal.show([Answer.of(predictions.host_summary(found)), figures_table])
    terminal.warn([*(f"{found.name}: {why}" for why in found.why_missing), *found.notes])
    if output:
        found.save(output, force)
        terminal.note(f"Wrote {output}")
    if not as_json and (given := output or (sources and len(sources) == 1 and sources[0])):
        purpose = "to predict a recorded service's speed there"
        words = ["predict", "RECORDING", "--host", "BASELINE", "--host", given]
        terminal.suggest(NextStep(purpose, words))
