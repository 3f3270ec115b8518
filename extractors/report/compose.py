"""Puts a report together, with the answer first."""

from collections import Counter
from collections.abc import Callable, Sequence

from extractors.fingerprint import Fingerprint
from extractors.inputs import Input, workloads_of
from extractors.match.pair import Match
from extractors.match.ranking import rank
from extractors.report import (
    behaviour,
    comparison,
    curves,
    fits,
    fleets,
    matches,
    memory,
    padding,
    sweeps,
)
from extractors.report.blocks import Section
from extractors.report.context import Context
from extractors.report.document import Report
from extractors.units import format_number

_GAPS_NAMED = 3

# In the order in which they appear. One that does not apply gives None.
SECTIONS: tuple[Callable[[Context], Section | None], ...] = (
    padding.section,
    behaviour.match,
    curves.section,
    memory.speed_of_light,
    memory.hierarchy,
    memory.memory_chart,
    memory.roofline,
    sweeps.points_section,
    behaviour.timeline,
    behaviour.features,
)


def compose(inputs: Sequence[Input], references: list[Input], per: str, threshold: float) -> Report:
    """The first is the subject and the baseline. A sweep among the rest may lend it its peaks."""
    first = inputs[0]
    singly = [member for each in references for member in each.members or [each]]
    others = [each for each in singly if not each.is_same_as(first)] or singly
    context = Context(inputs, rank(first.workloads, workloads_of(others)), per)

    report = Report(f"perfprint: {first.name}", [], [])
    _add_comparisons(report, inputs, threshold)
    if first.fleet:
        report.summary.append(fleets.headline(first.fleet))
        wanted = [each.reference for each in context.ranking.best()]
        report.sections.append(fleets.section(first.fleet, wanted))
    if first.fit:
        report.summary += [fits.headline(first.fit), first.fit.provenance()]
        report.sections.append(behaviour.search(first.fit))
    else:
        report.summary += _answer(context.best, context.ranking.not_comparable)
        report.summary += _bandwidth(context.focus, context.host)
    report.summary.append(_trust(first))

    sections = filter(None, (section(context) for section in SECTIONS))
    # A section that only says why it is empty should not stand between the reader and the data.
    report.sections += sorted(sections, key=lambda each: each.is_empty)
    borrowed = [f"{each.name}: {text}" for each in inputs[1:] for text in each.warnings]
    if borrowed and not first.warnings:
        report.summary.append("See the warnings at the end.")
    if first.warnings or borrowed:
        report.sections.append(Section("Warnings", [*first.warnings, *borrowed]))
    return report


def _add_comparisons(report: Report, inputs: Sequence[Input], threshold: float) -> None:
    baseline = inputs[0]
    alike = (each for each in inputs[1:] if bool(each.run) == bool(baseline.run))
    for number, other in enumerate(alike, 1):
        section, sentence, found = comparison.compare(baseline, other, threshold, number)
        if not found and behaviour.loaded_points([other]):
            continue  # a loaded sweep is there to show the headroom, not to be compared
        report.sections.append(section)
        report.summary.append(sentence)
        for each in (each for each in found if each.verdict == "worse"):
            where = ": ".join(dict.fromkeys([other.name, each.name]))
            report.regressions.append(f"{where}: {each.feature} {each.change:+.0%}")
        report.compared += len(found)


def _answer(best: Match | None, not_comparable: dict[str, str]) -> list[str]:
    if not best:
        return ["No reference shares a feature with it."] if not_comparable else []
    shared, total = len(best.features), len(best.features) + len(best.missing)
    outside = [
        f"{name} ({matches.error_text(name, gap)})"
        for name, gap in best.features.items()
        if not gap.within
    ]
    kind = "partial match" if best.partial else "match"
    found = (
        f"The closest {kind} is {best.subject.name}, to the reference {best.reference.name}. "
        f"Features covered: {shared} of {total}. Within tolerance: {shared - len(outside)}."
    )
    gaps = "gap is" if len(outside) == 1 else "gaps are"
    return (
        [found, f"The largest {gaps} {', '.join(outside[:_GAPS_NAMED])}."] if outside else [found]
    )


def _bandwidth(focus: Fingerprint, host: Input | None) -> list[str]:
    if not (drawn := focus.comparable.get("dram_gbps")):
        return []
    peak = host.peaks.get("dram_peak_gbps") if host else None
    share = f", {drawn.value / peak:.0%} of the measured peak" if peak else ""
    return [f"{focus.name} draws {format_number(drawn.value)} GB/s from DRAM{share}."]


def _trust(subject: Input) -> str:
    sources = Counter(
        f.flag or f.source for each in subject.workloads for f in each.features.values()
    )
    listed = ", ".join(f"{count} {source}" for source, count in sources.most_common())
    said = [f"Figures by source: {listed}." if sources else "It has no features, only counts."]
    if (run := subject.run) and not run.manifest.complete:
        said.append("The run was interrupted.")
    if "counted" not in sources and sources.keys() & {"simulated", "estimated"}:
        said.append("No hardware counter was read, so cache and DRAM figures are a model's.")
    if run and (flagged := sum(bool(each.warnings) for each in subject.workloads)):
        said.append(f"{flagged} of {len(subject.workloads)} points were disturbed or unsteady.")
    if run and run.manifest.counters.passes and not run.manifest.counters.verified:
        said.append("The event table has not been validated on that host.")
    if subject.warnings:
        said.append("See the warnings at the end.")
    return " ".join(said)
