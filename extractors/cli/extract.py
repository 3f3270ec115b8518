"""perfprint extract"""

import math
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from extractors.cli import common
from extractors.errors import InputError


class GroupBy(str, Enum):
    cpu = "cpu"
    folder = "folder"


def extract(
    traces: Annotated[
        list[str],
        typer.Argument(metavar="TRACE...", help="Recordings or folders; - is standard input."),
    ],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.yaml", help="Save it.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Split by socket, cpu, cgroup, gpu, run, region, kernel, ...")
    ] = None,
    start: Annotated[
        str, typer.Option("--from", help="Leave out what is before, as in 30s.")
    ] = "0",
    end: Annotated[str | None, typer.Option("--to", help="Leave out what is after.")] = None,
    steady: common.Steady = False,
    each: Annotated[bool, typer.Option("--each", help="A row for each trace, not a pool.")] = False,
    group_by: Annotated[
        GroupBy, typer.Option(help="Group hosts by CPU model, or by their folder's name.")
    ] = GroupBy.cpu,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes. [default: every CPU]")] = None,
    scheduler: common.Scheduler = None,
    cpu: common.Cpu = None,
    cores: common.Cores = None,
    csv: common.Csv = None,
    force: common.Force = False,
    as_json: common.Json = False,
) -> None:
    """Reduce counter traces to a fingerprint. The format is recognised from the content."""
    from extractors import documents
    from extractors.api.analysis import reduce_all
    from extractors.features.extraction import Options
    from extractors.fingerprint import value_rows
    from extractors.report import terminal

    if each and output and output.suffix.lower() == ".csv":
        output, csv = None, output
    if each and output:
        raise InputError("--each makes a table, not one fingerprint. Save it with --csv FILE.")
    common.check_outputs(force, output, csv)
    if {path.resolve() for path in (output, csv) if path} & {Path(t).resolve() for t in traces}:
        raise InputError("The output would replace a trace. Choose another name.")
    span = documents.seconds("start", start), documents.seconds("end", end or math.inf)
    options = Options(cores, cpu, by and by.lower(), *span, steady)
    reduced = reduce_all(traces, options, jobs, scheduler)
    members = reduced.members
    if each:
        common.write_csv(csv, value_rows(members), force)
        if as_json:
            listed = [member.to_dict(nested=True) for member in members]
            head = {"format": documents.FORMAT, "fingerprints": listed}
            common.print_json(head | {"unreadable": reduced.unreadable})
        else:
            from extractors.report import fingerprints

            fingerprints.show_side_by_side("Traces", members)
        terminal.warn(f"{member.name}: {text}" for member in members for text in member.warnings)
        return

    hosts = reduced.population(group_by.value)
    whole = hosts.fingerprint(reduced.unreadable)
    if csv:
        parts = members if len(members) > 1 else whole.parts.values()
        common.write_csv(csv, value_rows(whole.points or [whole, *parts]), force)
    if output:
        whole.save(output, force)
    if as_json:
        common.print_json(whole.to_dict())
    else:
        from extractors.report import fingerprints, fleets

        fingerprints.show_fingerprint(whole)
        if len(hosts.groups) > 1:
            fingerprints.show_side_by_side("Groups", hosts.pooled_groups())
        if hosts.outliers:
            terminal.show(fleets.outliers_table(hosts.outliers), "Outliers")
    terminal.warn(whole.warnings)
