"""perfprint predict, and perfprint host"""

from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common
from extractors.errors import InputError, quoted

_HOST_HELP = "A sweep's run folder, a host file, or sc-membench, lat_mem_rd, MLC or STREAM output."


def _pairs(flag: str, settings: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for setting in settings or ():
        key, _, value = (part.strip() for part in setting.partition("="))
        if key in found:
            raise InputError(f"{flag}: {quoted(key)} is given twice. Keep one.")
        found[key] = value
    return found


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
    """Estimate a workload's speed on other hosts, and what more cache or bandwidth would buy."""
    from extractors import files
    from extractors.api.predict import predict_speeds, prediction_report
    from extractors.report import predictions, terminal

    common.check_outputs(force, output, csv)
    changes = _pairs("--what-if", what_if)
    found = predict_speeds(workload, hosts, what_if=changes, copies=copies, cpu=cpu, steady=steady)
    if as_json:
        common.print_json(found.to_dict())
    else:
        for sentence in predictions.summary(found):
            terminal.say(sentence, "bold")
        with_scaling = copies is not None or "cores" in found.predictions[-1].changes
        for section in predictions.sections(found, with_scaling):
            terminal.show_section(section)
    terminal.warn(found.warnings)
    common.write_csv(csv, found.rows(), force)
    if output:
        files.create(output, prediction_report(found).to_html(), force)
        terminal.note(f"Wrote {output}")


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
    """Show what is known of a host, merge its measurements, and save them as a host file."""
    from extractors.api.predict import load_host
    from extractors.report import predictions, terminal

    common.check_outputs(force, output)
    found = load_host(sources or (), _pairs("--set", figures))
    if as_json:
        common.print_json(found.to_dict())
    else:
        terminal.say(found.name, "bold")
        terminal.show(predictions.host_table(found))
    terminal.warn(found.notes)
    if output:
        found.save(output, force)
        terminal.note(f"Wrote {output}")
