"""A fleet's host types, which of them suits which fingerprint, and the hosts that stand out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from extractors.analysis.fleets import Fleet, HostType
from extractors.base.units import format_number
from extractors.match.ranking import rank
from extractors.model.fingerprint import Fingerprint, Outlier
from extractors.report.blocks import ABSENT, Answer, Block, Parts, Section, Table

_ROWS_SHOWN = 20
_FIGURES = {
    "dram_peak_gbps": ">DRAM GB/s",
    "dram_latency_ns": ">DRAM ns",
    "fp64_peak_gflops": ">FP64 GFLOP/s",
}


@dataclass(frozen=True)
class Suitability:
    reference: str
    host_type: str
    headroom: float | None  # the share of the type's DRAM peak that the reference leaves
    distance: float | None  # from the type's nearest point


def suitability(fleet: Fleet, references: Sequence[Fingerprint]) -> list[Suitability]:
    """For each reference, the type with the most bandwidth to spare comes first."""
    found = []
    for reference in references:
        rows = []
        for each in fleet.types:
            nearest = next(iter(rank(each.workloads, [reference]).matches), None)
            distance = nearest.shared_distance if nearest else None
            room = _headroom(each, reference)
            if nearest or room is not None:
                rows.append(Suitability(reference.name, each.name, room, distance))
        found += sorted(
            rows, key=lambda r: (r.headroom is None, -(r.headroom or 0), r.distance or 0)
        )
    return found


def _headroom(host_type: HostType, reference: Fingerprint) -> float | None:
    wanted, peak = reference.comparable, host_type.figures.get("dram_peak_gbps")
    if peak and host_type.cpus and "dram_gbps_per_core" in wanted:
        return 1 - wanted["dram_gbps_per_core"].value * host_type.cpus / peak
    return 1 - wanted["dram_gbps"].value / peak if peak and "dram_gbps" in wanted else None


def to_dict(fleet: Fleet, references: Sequence[Fingerprint]) -> dict[str, Any]:
    return {
        "host_types": {each.name: {"hosts": each.hosts} | each.figures for each in fleet.types},
        "suitability": [asdict(each) for each in suitability(fleet, references)],
        "outliers": fleet.outliers,
        "failed": fleet.failed,
    }


def _figure(value: float | None) -> str:
    return ABSENT if value is None else format_number(value)


def _more(count: int) -> str:
    return f" {count - _ROWS_SHOWN:,} more rows are not shown." if count > _ROWS_SHOWN else ""


def outliers_table(outliers: Sequence[Outlier]) -> Table:
    rows = [
        [each["name"], each["feature"], _figure(each["value"]), _figure(each["typical"])]
        for each in outliers[:_ROWS_SHOWN]
    ]
    note = "Typical is the median of the hosts of its kind." + _more(len(outliers))
    return Table(["Outlier", "Feature", ">Value", ">Typical"], rows, note)


def headline(fleet: Fleet) -> str:
    measured = sum(len(each.hosts) for each in fleet.types)
    return (
        f"Hosts: {measured:,} measured, {len(fleet.failed):,} failed, and "
        f"{len(fleet.outliers):,} unlike the others of the same type."
    )


def sections(fleet: Fleet, references: Sequence[Fingerprint]) -> Parts:
    yield Answer(headline(fleet))
    yield section(fleet, references)


def section(fleet: Fleet, references: Sequence[Fingerprint]) -> Section:
    names = [name for name in _FIGURES if any(name in each.figures for each in fleet.types)]
    rows = [
        [each.name, f"{len(each.hosts):,}", *(_figure(each.figures.get(name)) for name in names)]
        for each in fleet.types
    ]
    columns = ["Host type", ">Hosts", *(_FIGURES[name] for name in names)]
    blocks: list[Block] = [Table(columns, rows, "Medians of timed figures." if names else "")]
    blocks += [outliers_table(fleet.outliers)] if fleet.outliers else []
    if suits := suitability(fleet, references):
        rows = [
            [
                each.reference,
                each.host_type,
                ABSENT if each.headroom is None else f"{each.headroom:.0%}",
                _figure(each.distance),
            ]
            for each in suits[:_ROWS_SHOWN]
        ]
        note = (
            "Headroom is the share of the DRAM peak that would be left. Where the reference's rate "
            "per CPU is known, that is with every CPU busy. A distance under 1 is a close match."
            + _more(len(suits))
        )
        blocks.append(Table(["Reference", "Host type", ">Headroom", ">Distance"], rows, note))
    return Section(
        "Fleet", blocks + [f"{name} failed: {why}" for name, why in fleet.failed.items()]
    )
