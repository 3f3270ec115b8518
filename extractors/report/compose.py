"""Puts a report together, with the answer first."""

from collections import Counter
from collections.abc import Sequence

from extractors.fingerprint import Fingerprint
from extractors.match.pair import Match
from extractors.match.ranking import rank
from extractors.report import behaviour, comparison, fits, fleets, matches, memory, padding, sweeps
from extractors.report.document import Report, Section
from extractors.report.material import Material
from extractors.units import format_number

_GAPS_NAMED = 3


def compose(
    materials: Sequence[Material], references: list[Fingerprint], per: str, threshold: float
) -> Report:
    """The first is the subject and the baseline. A sweep among the rest may lend it its peaks."""
    first = materials[0]
    others = [each for each in references if each.name != first.name or len(references) == 1]
    ranking = rank(first.workloads, others)
    best = next(iter(ranking.best()), None)
    focus = best.subject if best else _typical(first.workloads)
    host = _with_ceilings(materials, focus.device)
    loaded = [point for each in materials for point in each.workloads if point.kernel == "loaded"]
    sweep = next((each for each in materials if each.run), None)

    report = Report(f"perfprint: {first.name}", [], [])
    _add_comparisons(report, materials, threshold)
    if first.fleet:
        report.summary.append(fleets.headline(first.fleet))
        wanted = [each.reference for each in ranking.best()]
        report.sections.append(fleets.section(first.fleet, wanted))
    if first.fit:
        report.summary += [fits.headline(first.fit), first.fit.provenance()]
        report.sections.append(behaviour.search(first))
    else:
        report.summary += _answer(best, ranking.not_comparable) + _bandwidth(focus, host)
    report.summary.append(_trust(first))

    sections = [
        *filter(None, [padding.section(first.workloads)]),
        behaviour.match(ranking, loaded),
        memory.speed_of_light(first, focus, host),
        memory.hierarchy(sweep.run if sweep else None, sweep.workloads if sweep else []),
        memory.memory_chart(focus),
        memory.roofline(first, host),
    ]
    if len(first.workloads) > 1 or first.run:
        sections.append(Section("Points", [sweeps.points_table(first.workloads)]))
    else:
        sections += [behaviour.timeline(first.trace, focus), behaviour.features(focus, per)]
    # A section that only says why it is empty should not stand between the reader and the data.
    report.sections += sorted(sections, key=lambda each: each.is_empty)
    borrowed = [f"{each.name}: {text}" for each in materials[1:] for text in each.warnings]
    if borrowed and not first.warnings:
        report.summary.append("See the warnings at the end.")
    if first.warnings or borrowed:
        report.sections.append(Section("Warnings", [*first.warnings, *borrowed]))
    return report


def _with_ceilings(materials: Sequence[Material], device: str) -> Material | None:
    alike = [each for each in materials if each.ceilings and each.workloads[0].device == device]
    if alike and alike[0] is materials[0]:
        return materials[0]
    return max(alike, key=lambda each: len(each.ceilings), default=None)


def _add_comparisons(report: Report, materials: Sequence[Material], threshold: float) -> None:
    baseline = materials[0]
    alike = (each for each in materials[1:] if bool(each.run) == bool(baseline.run))
    for number, other in enumerate(alike, 1):
        section, sentence, found = comparison.compare(baseline, other, threshold, number)
        if not found and any(point.kernel == "loaded" for point in other.workloads):
            continue  # it was given for its curves
        report.sections.append(section)
        report.summary.append(sentence)
        report.regressions += [f"{other.name}: {each}" for each in found if each.verdict == "worse"]
        report.compared += len(found)


def _typical(workloads: list[Fingerprint]) -> Fingerprint:
    """With no match to go by, the one that draws most from DRAM."""
    return max(
        workloads,
        key=lambda each: each.features["dram_gbps"].value if "dram_gbps" in each.features else 0,
    )


def _answer(best: Match | None, not_comparable: dict[str, str]) -> list[str]:
    if not best:
        return ["No reference shares a feature with it."] * bool(not_comparable)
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
    return [found] + [f"The largest {gaps} {', '.join(outside[:_GAPS_NAMED])}."] * bool(outside)


def _bandwidth(focus: Fingerprint, host: Material | None) -> list[str]:
    if not (drawn := focus.comparable.get("dram_gbps")):
        return []
    peak = host.ceilings.get("dram_peak_gbps") if host else None
    share = f", {drawn.value / peak:.0%} of the measured peak" if peak else ""
    return [f"{focus.name} draws {format_number(drawn.value)} GB/s from DRAM{share}."]


def _trust(material: Material) -> str:
    sources = Counter(
        f.flag or f.source for each in material.workloads for f in each.features.values()
    )
    listed = ", ".join(f"{count} {source}" for source, count in sources.most_common())
    said = [f"Figures by source: {listed}." if sources else "It has no features, only counts."]
    if material.run and not material.run.manifest.complete:
        said.append("The run was interrupted.")
    if "counted" not in sources and sources.keys() & {"simulated", "estimated"}:
        said.append("No hardware counter was read, so cache and DRAM figures are a model's.")
    if material.run and (flagged := sum(bool(each.warnings) for each in material.workloads)):
        said.append(f"{flagged} of {len(material.workloads)} points were disturbed or unsteady.")
    if (
        material.run
        and material.run.manifest.counters.passes
        and not material.run.manifest.counters.verified
    ):
        said.append("The event table has not been validated on that host.")
    return " ".join(said + ["See the warnings at the end."] * bool(material.warnings))
