"""perfprint extract"""

import math
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractors.base.errors import InputError
from extractors.cli import common, typed

if TYPE_CHECKING:
    from extractors.analysis.job import Reduced


class GroupBy(str, Enum):
    cpu = "cpu"
    folder = "folder"


def extract(
    traces: Annotated[
        list[str],
        typer.Argument(metavar="TRACE...", help="Recordings or folders; - is standard input."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE.yaml", help="Save the fingerprint."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Split by socket, cpu, cgroup, gpu, run, region, kernel, ...")
    ] = None,
    start: Annotated[
        str, typer.Option("--from", help="Leave out what is before, as in 30s.")
    ] = "0",
    end: Annotated[str | None, typer.Option("--to", help="Leave out what is after.")] = None,
    steady: common.Steady = False,
    each: Annotated[
        bool, typer.Option("--each", help="Keep the traces apart, and do not pool them.")
    ] = False,
    group_by: Annotated[
        GroupBy, typer.Option(help="Group hosts by CPU model, or by their folder's name.")
    ] = GroupBy.cpu,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes. [default: every CPU]")] = None,
    scheduler: common.Scheduler = None,
    cpu: common.Cpu = None,
    cores: common.Cores = None,
    csv: common.Csv = None,
    intervals_csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a row for each interval.")
    ] = None,
    openmetrics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write gauges for Prometheus.")
    ] = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Read the output of perf stat, DCGM or another tool.

    It gives the features, which together are a fingerprint. The format is found from the content.
    """
    from extractors.analysis.extraction import Options
    from extractors.api.analysis import reduce_all
    from extractors.base import documents
    from extractors.model.fingerprint import value_rows
    from extractors.report import fingerprints, terminal
    from extractors.report import openmetrics as gauges
    from extractors.report.spreadsheet import to_csv

    if each:
        typed.refuse("with --each, which pools nothing", "--group-by")
    if scheduler is not None:
        typed.refuse("with --scheduler, whose workers do the reading", "--jobs")
    if each and output and output.suffix.lower() != ".csv":
        raise InputError("--each makes a table, not one fingerprint. Save it with --csv FILE.")
    common.check_outputs(force, output, csv, intervals_csv, openmetrics)
    span = documents.seconds("start", start), documents.seconds("end", end or math.inf)
    options = Options(
        cores, cpu, by and by.lower(), *span, steady, keeps_intervals=bool(intervals_csv)
    )
    reduced = reduce_all(traces, options, jobs, scheduler)
    _check_units(reduced, {"--from": start, "--to": end or ""})
    if each:
        shown, tabled = reduced.members, reduced.with_parts() if by else reduced.members
        if as_json:
            listed = [member.to_dict(nested=True) for member in shown]
            head = {"format": documents.FORMAT, "fingerprints": listed}
            common.print_json(head | {"unreadable": reduced.unreadable})
        else:
            terminal.show(fingerprints.separate_sections(shown, tabled))
        terminal.warn(f"{member.name}: {text}" for member in shown for text in member.warnings)
    else:
        hosts = reduced.population(group_by.value)
        whole = hosts.fingerprint(reduced.unreadable)
        if as_json:
            common.print_json(whole.to_dict())
        else:
            terminal.show(fingerprints.pooled_sections(whole, hosts))
        terminal.warn(whole.warnings)
        parts = [*whole.parts.values()]
        if len(reduced.members) > 1:
            parts = reduced.with_parts() if by else reduced.members
            if by and not as_json:
                terminal.show(fingerprints.side_by_side(f"By {options.by}", parts))
        shown, tabled = [whole], whole.points or [whole, *parts]

    def table() -> str:
        return to_csv(value_rows(tabled))

    common.write_files(
        force,
        (output, table if each else shown[0].to_yaml),
        (csv, table),
        (intervals_csv, lambda: to_csv(reduced.interval_rows())),
        (openmetrics, lambda: gauges.text_of(shown)),
    )
    is_one_file = len(traces) == 1 and traces != ["-"]
    if not (as_json or each) and (output or is_one_file):
        terminal.suggest(fingerprints.next_step(shown[0], output or traces[0]))


def _check_units(reduced: "Reduced", times: dict[str, str]) -> None:
    """A file with no time stamps is cut by sample numbers, which seconds must not pass for."""
    for flag, text in times.items():
        if text.strip()[-1:].isalpha() and (untimed := reduced.untimed()):
            raise InputError(
                f"{untimed[0].name} has no time stamps, so {flag} counts its samples. "
                "Give a number with no unit."
            )
