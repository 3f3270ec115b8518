"""Puts a report together, with the answer first."""

from collections import Counter
from collections.abc import Sequence

from extractors.features.fingerprint import Fingerprint
from extractors.match.pair import Match
from extractors.match.ranking import rank
from extractors.report import behaviour, comparison, fits, matches, memory, sweeps
from extractors.report.document import Report, Section
from extractors.report.material import Material

_GAPS_NAMED = 3


def compose(
    materials: Sequence[Material], references: list[Fingerprint], per: str, threshold: float
) -> Report:
    """The first is the subject and the baseline. A sweep among the rest may lend it its peaks."""
    first, device = materials[0], materials[0].workloads[0].device
    ranking = rank(
        first.workloads,
        [each for each in references if each.name != first.name or len(references) == 1],
    )
    best = next(iter(ranking.best()), None)
    focus = best.subject if best else _typical(first.workloads)
    host = next(
        (each for each in materials if each.ceilings and each.workloads[0].device == device), None
    )
    host = (
        max(materials, key=lambda each: len(each.ceilings)) if host and not first.ceilings else host
    )
    loaded = [point for each in materials for point in each.workloads if point.kernel == "loaded"]
    sweep = next((each for each in materials if each.run), None)

    summary = (
        [fits.headline(first.fit), first.fit.provenance()]
        if first.fit
        else _answer(best, ranking.not_comparable)
    )
    report = Report(f"perfprint: {first.name}", summary, [])
    alike = (each for each in materials[1:] if bool(each.run) == bool(first.run))
    for number, other in enumerate(alike, 1):
        section, sentence, found = comparison.compare(first, other, threshold, number)
        if found or not any(point.kernel == "loaded" for point in other.workloads):
            report.sections.append(section)
            report.summary.insert(number - 1, sentence)
            report.regressions += [
                f"{other.name}: {each}" for each in found if each.verdict == "worse"
            ]
            report.compared += len(found)
    report.summary.append(_trust(first))

    report.sections += [behaviour.search(first)] if first.fit else []
    sections = [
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
    report.sections += sections + (
        [Section("Warnings", [*first.warnings[:20]])] if first.warnings else []
    )
    return report


def _typical(workloads: list[Fingerprint]) -> Fingerprint:
    """With no match to go by, the one that draws most from DRAM."""
    return max(
        workloads,
        key=lambda each: each.features["dram_gbps"].value if "dram_gbps" in each.features else 0,
    )


def _answer(best: Match | None, not_comparable: dict[str, str]) -> list[str]:
    if not best:
        return [
            "No reference shares a feature with it."
            if not_comparable
            else "No reference was given."
        ]
    shared, total = len(best.features), len(best.features) + len(best.missing)
    met = sum(gap.within for gap in best.features.values())
    pair = f"{best.subject.name} to {best.reference.name}" + ", a partial one" * best.partial
    found = [
        f"The closest match is {pair}: "
        f"it has {shared} of the reference's {total} features, and {met} within tolerance."
    ]
    outside = [
        f"{name} ({matches.error_text(name, gap)})"
        for name, gap in best.features.items()
        if not gap.within
    ]
    return found + [f"The largest gaps are {', '.join(outside[:_GAPS_NAMED])}."] * bool(outside)


def _trust(material: Material) -> str:
    sources = Counter(
        f.flag or f.source for each in material.workloads for f in each.features.values()
    )
    listed = ", ".join(f"{count} {source}" for source, count in sources.most_common())
    said = [f"Of its figures, {listed}." if sources else "It has no features, only counts."]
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
