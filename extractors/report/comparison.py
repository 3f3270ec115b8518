"""The section that sets later runs against the first."""

from functools import partial

from extractors.errors import plural
from extractors.inputs import Input
from extractors.match import changes
from extractors.match.changes import Change, Criteria
from extractors.report import plots
from extractors.report.blocks import Block, Plot, Section, Table
from extractors.units import format_number, format_size

_ROWS_SHOWN = 16
_UNSTATED = "not stated"


def _describe_host(found: Input) -> dict[str, str]:
    if not (host := found.host):
        return {"Processor": found.workloads[0].hardware or _UNSTATED}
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


def _alike(host: dict[str, str]) -> str:
    if "CPUs" not in host:
        if host["Processor"] == _UNSTATED:
            return "Neither says which processor it ran on."
        return f"Both ran on {host['Processor']}."
    return f"Both runs are from the same kind of host: {host['Processor']}, {host['CPUs']} CPUs."


def _verdict(baseline: str, other: str, found: list[Change]) -> str:
    def told(verdict: str) -> str:
        own = [each for each in found if each.verdict == verdict]
        largest = max(own, key=lambda each: abs(each.step))
        where = f" for {largest.name}" if len({each.name for each in found}) > 1 else ""
        if largest.change >= 1:
            amount = f"{1 + largest.change:.1f} times as high"
        else:
            amount = f"{abs(largest.change):.0%} {'higher' if largest.step > 0 else 'lower'}"
        lead = "The largest change: " if len(own) > 1 else ""
        tally = f"{len(own)} of {plural(len(found), 'figure')}"
        return f"{tally}. {lead}{largest.feature} is {amount}{where}."

    verdicts = {each.verdict for each in found}
    if "worse" in verdicts:
        return f"{other} is worse than {baseline} on {told('worse')}"
    if "better" in verdicts:
        return f"{other} is nowhere worse than {baseline}, and is better on {told('better')}"
    if "changed" in verdicts:
        return f"{other} is nowhere worse than {baseline}, but differs on {told('changed')}"
    return f"{other} is the same as {baseline}, within noise, on {plural(len(found), 'figure')}."


def compare(
    baseline: Input, other: Input, criteria: Criteria, number: int
) -> tuple[Section, str, list[Change]]:
    """With its one-sentence summary, and every change."""
    title = f"{other.name} against {baseline.name}"
    found = changes.between(baseline.workloads, other.workloads, criteria)
    ours, theirs = _describe_host(baseline), _describe_host(other)
    unlike = [[key, ours[key], theirs.get(key, "")] for key in ours if ours[key] != theirs.get(key)]
    hosts: Block = Table(["Differs", baseline.name, other.name], unlike) if unlike else _alike(ours)
    if not found:
        sentence = f"{other.name} and {baseline.name} have no point or feature in common."
        return Section(title, [sentence, hosts]), sentence, []

    sentence = _verdict(baseline.name, other.name, found)
    timed = {
        f
        for each in baseline.workloads
        for f, x in each.features.items()
        if x.source != "simulated"
    }
    is_noisy = any(each.verdict != "noise" and each.feature in timed for each in found)
    if is_noisy and not changes.shows_drift(baseline.workloads, len(found)):
        sentence += " One run of each cannot show how the host drifts, so repeat both to confirm."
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
    note = (
        "Between is the range that the true change lies in. It is noise if that includes zero, "
        f"or if the change is {criteria.threshold:.0%} or less."
    )
    note += f" {rest} smaller changes, all noise, are not listed." if rest else ""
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
        "The largest changes. A filled dot is a real change, and a hollow one is noise.",
        partial(plots.changes, marks),
    )
    table = Table(
        ["Point", "Feature", ">Before", ">After", ">Change", ">Between", "Verdict"], rows, note
    )
    return Section(title, [plot, table, hosts]), sentence, found
