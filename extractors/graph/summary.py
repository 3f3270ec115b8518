"""The costliest operations, on about one screen."""

from extractors.graph import measure
from extractors.graph.costs import ASSUMPTION, Cost, Costing
from extractors.graph.program import mesh_text
from extractors.report.document import Table
from extractors.report.terminal import ABSENT, say, show
from extractors.units import format_duration, format_number, format_size

_PREFIXES = (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3))


def _count(number: float) -> str:
    prefix, unit = next((each for each in _PREFIXES if number >= each[1]), ("", 1))
    return f"{format_number(number / unit)}{prefix}"


def show_costing(costing: Costing, top: int) -> None:
    program, ceilings, total = costing.program, costing.ceilings, costing.seconds
    meshes = "; ".join(map(mesh_text, program.meshes.values())) or "no mesh"
    say(f"{program.name} ({meshes}) on {ceilings.host.processor.name}", "bold")
    if total:
        shares = ", ".join(
            f"{name} {seconds / total:.0%}"
            for name, seconds in costing.seconds_by_bound().items()
            if seconds >= total / 200
        )
        say(
            f"Unfused, a device needs at least {format_duration(total)} for "
            f"{_count(costing.flops)} FLOPs and {format_size(costing.bytes)}. Bound by: {shares}."
        )
        show(_table(costing, top), "Costliest operations")
    else:
        say("No operation was costed.")
    peaks = [f"{level.name} {format_number(level.gbps)} GB/s" for level in ceilings.levels]
    peaks += [f"{name} {format_number(peak)} GFLOP/s" for name, peak in ceilings.gflops.items()]
    say(f"Ceilings (timed): {', '.join(peaks)}.")
    say(ASSUMPTION)
    if any(each.measured_seconds for each in costing.costs):
        say(measure.CAVEAT)


def _table(costing: Costing, top: int) -> Table:
    timed = sorted((c for c in costing.costs if c.total_seconds), key=lambda c: -c.total_seconds)
    shown, total = timed[:top], costing.seconds
    is_measured = any(each.measured_how for each in timed)
    rows = [
        [
            _name(each),
            " ".join(_shape(each)),
            _count(each.runs * each.work.flops),
            format_size(each.runs * each.work.bytes),
            each.bound,
            format_duration(each.total_seconds),
            _measured(each) if is_measured else f"{each.total_seconds / total:.0%}",
        ]
        for each in shown
    ]
    rest = sum(each.total_seconds for each in timed[top:])
    notes = [
        "Figures cover all of an operation's runs." * any(each.runs > 1 for each in shown),
        "~ marks a sharding that Shardy's propagation inferred."
        * any("~" in row[1] for row in rows),
        f"The other {len(timed) - top} take {rest / total:.0%}." * bool(rest),
    ]
    last = ">Measured" if is_measured else ">Share"
    columns = ["Operation", "Per device", ">FLOPs", ">Bytes", ">Bound", ">Floor", last]
    return Table(columns, rows, " ".join(filter(None, notes)))


def _name(cost: Cost) -> str:
    node = cost.node
    scopes = node.namespace[:-1] if node.yields else node.namespace
    place = "/".join(scopes[-3:]) or node.source
    return " ".join(filter(None, [node.label, place, f"x{cost.runs}" * (cost.runs > 1)]))


def _shape(cost: Cost) -> list[str]:
    return [t.text() + "~" * bool(t.sharding and t.sharding.inferred) for t in cost.node.outputs]


def _measured(cost: Cost) -> str:
    return format_duration(cost.runs * cost.measured_seconds) if cost.measured_seconds else ABSENT
