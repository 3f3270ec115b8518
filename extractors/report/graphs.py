"""The costliest operations, on about one screen."""

import re
from collections import defaultdict

from extractors.base.errors import abridged
from extractors.base.units import format_duration, format_number, format_size
from extractors.graph import measure
from extractors.graph.costs import ASSUMPTION, Cost, Costing
from extractors.graph.program import mesh_text
from extractors.report.blocks import ABSENT, Answer, Parts, Section, Table

_PREFIXES = (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3))
_MADE_UP_BY_JAX = re.compile(r"(while|body|closed_call\w*|checkpoint|rematted_\w+|.*->.*)( #\d+)?")


def _count(number: float) -> str:
    prefix, unit = next((pair for pair in _PREFIXES if number >= pair[1]), ("", 1))
    return f"{format_number(number / unit)}{prefix}"


def sections(costing: Costing, top: int) -> Parts:
    program, ceilings, total = costing.program, costing.ceilings, costing.seconds
    meshes = "; ".join(map(mesh_text, program.meshes.values())) or "no mesh"
    if total:
        shares = ", ".join(
            f"{name} {seconds / total:.0%}"
            for name, seconds in costing.seconds_by_bound().items()
            if seconds >= total / 200  # less would print as 0%
        )
        yield Answer(
            f"Without fusion, {program.name} ({meshes}) needs at least {format_duration(total)} on "
            f"each {ceilings.host.processor.name}, for {_count(costing.flops)} FLOPs and "
            f"{format_size(costing.bytes)}. The limits, by share of that time: {shares}."
        )
        yield Section("Costliest operations", [_table(costing, top)])
    else:
        yield Answer(f"No operation of {program.name} could be costed.")
    peaks = [f"{level.name} {format_number(level.gbps)} GB/s" for level in ceilings.levels]
    peaks += [f"{name} {format_number(peak)} GFLOP/s" for name, peak in ceilings.gflops.items()]
    yield f"Ceilings (timed): {', '.join(peaks)}."
    yield ASSUMPTION
    if any(cost.measured_seconds for cost in costing.costs):
        yield measure.CAVEAT


def _alike(costs: list[Cost]) -> list[list[Cost]]:
    """Groups the operations that a model's layers repeat. The costliest group comes first."""
    groups: dict[object, list[Cost]] = defaultdict(list)
    for cost in (cost for cost in costs if cost.total_seconds):
        kind = cost.node.operation, _shape(cost), cost.work.einsum, cost.bound, cost.seconds
        groups[kind].append(cost)
    return sorted(groups.values(), key=lambda group: -sum(cost.total_seconds for cost in group))


def _table(costing: Costing, top: int) -> Table:
    groups, total = _alike(costing.costs), costing.seconds
    is_measured = any(cost.measured_how for cost in costing.costs)
    rows = []
    for group in groups[:top]:
        one, runs = group[0], sum(cost.runs for cost in group)
        share = f"{runs * one.seconds / total:.0%}"
        measured = format_duration(runs * one.measured_seconds) if one.measured_seconds else ABSENT
        rows.append(
            [
                f"{one.node.label}{f' x{runs}' if runs > 1 else ''} {_place(group)}".strip(),
                _shape(one),
                _count(runs * one.work.flops),
                format_size(runs * one.work.bytes),
                one.bound,
                format_duration(runs * one.seconds),
                measured if is_measured else share,
            ]
        )
    rest = [cost for group in groups[top:] for cost in group]
    note = "A row adds up all the operations of one kind and shape. Floor is their least time."
    if any("~" in row[1] for row in rows):
        note += " ~ marks a sharding that Shardy inferred."
    if rest:
        note += f" {len(rest)} others take {sum(cost.total_seconds for cost in rest) / total:.0%}."
    last = ">Measured" if is_measured else ">Share"
    columns = ["Operation", "Per device", ">FLOPs", ">Bytes", ">Bound", ">Floor", last]
    return Table(columns, rows, note)


def _place(group: list[Cost]) -> str:
    """The innermost of the user's own scopes that they share, or else a line of source."""
    nodes = [cost.node for cost in group]
    paths = [node.namespace[:-1] if node.yields else node.namespace for node in nodes]
    shared = [part for part in paths[0] if all(part in path for path in paths)]
    if named := [part for part in shared if not _MADE_UP_BY_JAX.fullmatch(part)]:
        return "/".join(named[-2:])
    return abridged(dict.fromkeys(node.source for node in nodes), 1)


def _shape(cost: Cost) -> str:
    results = cost.node.outputs
    return " ".join(
        f"{t.text()}~" if t.sharding and t.sharding.inferred else t.text() for t in results
    )
