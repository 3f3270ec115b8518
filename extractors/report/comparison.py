"""The section that sets later runs against the first."""

from functools import partial

from extractors.inputs import Input
from extractors.match import changes
from extractors.match.changes import Change
from extractors.report import plots
from extractors.report.blocks import Block, Plot, Section, Table
from extractors.units import format_number, format_size

_ROWS_SHOWN = 16


def _describe_host(found: Input) -> dict[str, str]:
    if not (host := found.host):
        return {"Processor": found.workloads[0].hardware or "not stated"}
    manifest = found.run.manifest if found.run else None
    caches = host.capacities([host.cpus[0].id])
    return {
        "Host": host.hostname,
        "Processor": host.processor.name,
        "CPUs": str(len(host.cpus)),
        "Caches": ", ".join(map(format_size, caches.values())),
        "Linux": host.kernel,
        "Compiler": f"{manifest.build.compiler}, {manifest.build.isa}"
        if manifest and manifest.build
        else "",
        "Counters": manifest.counters.mode if manifest else "",
    }


def compare(
    baseline: Input, other: Input, threshold: float, number: int
) -> tuple[Section, str, list[Change]]:
    """With its one-sentence summary, and every change."""
    title = f"{other.name} against {baseline.name}"
    found = changes.between(baseline.workloads, other.workloads, threshold)
    ours, theirs = _describe_host(baseline), _describe_host(other)
    unlike = [[key, ours[key], theirs.get(key, "")] for key in ours if ours[key] != theirs.get(key)]
    hosts: Block = (
        Table(["Differs", baseline.name, other.name], unlike)
        if unlike
        else "The hosts are described alike."
    )
    if not found:
        sentence = f"{other.name} and {baseline.name} have no point or feature in common."
        return Section(title, [sentence, hosts]), sentence, []

    worse, better = (
        sum(each.verdict == verdict for each in found) for verdict in ("worse", "better")
    )
    sentence = f"{title}: {worse} worse and {better} better beyond noise, of {len(found)} compared."
    if (worse or better) and not changes.shows_drift(baseline.workloads, len(found)):
        sentence += " So few points show only the noise within a run: repeat both to confirm."
    shown = sorted(found, key=lambda each: (each.verdict == "noise", -abs(each.change)))
    shown = shown[: max(_ROWS_SHOWN, sum(each.verdict != "noise" for each in found))]
    rows = [
        [
            each.name,
            each.feature,
            *map(format_number, (each.before, each.after)),
            f"{each.change:+.0%}",
            "{:+.0%}..{:+.0%}".format(*each.bounds),
            each.verdict,
        ]
        for each in shown
    ]
    rest = len(found) - len(shown)
    note = f"{rest} smaller ones, all noise, are not listed." if rest else ""
    marks = [
        (
            each.name if baseline.run else each.feature,
            each.step,
            each.uncertainty,
            each.verdict != "noise",
        )
        for each in shown[:_ROWS_SHOWN]
    ]
    plot = Plot(
        f"changes{number}",
        "The largest changes, with their uncertainty.",
        partial(plots.changes, marks),
    )
    table = Table(
        ["Point", "Feature", ">Before", ">After", ">Change", ">Between", "Verdict"], rows, note
    )
    return Section(title, [plot, table, hosts]), sentence, found
