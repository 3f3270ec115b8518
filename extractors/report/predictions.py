"""Predictions for the terminal and for a page: the answer first, then the evidence."""

from functools import partial

from extractors.base.errors import plural
from extractors.base.units import format_number, format_size
from extractors.model.host_figures import HostFigures, figure_text
from extractors.predict.assumptions import Part
from extractors.predict.result import Prediction, Predictions
from extractors.report import prediction_plots as plots
from extractors.report.answers import listed
from extractors.report.blocks import ABSENT, Block, Plot, Section, Table
from extractors.report.document import Report

_PARTS: dict[Part, str] = {
    "core": "Core",
    "l2": "L2",
    "llc": "LLC",
    "dram_latency": "DRAM latency",
    "dram_bandwidth": "DRAM bandwidth",
    "tlb": "TLB",
    "branches": "Branches",
}
_LIMITS = {
    "cores": "every core is busy",
    "dram_bandwidth": "DRAM bandwidth runs out",
    "llc": "the copies crowd each other out of the LLC",
}
_CAUSES = {"dram_bandwidth": "they queue for DRAM", "llc": "they share the LLC"}
_MOST_BARS, _MOST_LINES = 40, 5


def summary(found: Predictions) -> list[str]:
    baseline, *others = found.predictions
    against = f"one copy alone on {baseline.host}" if baseline.copies > 1 else baseline.host
    rivals = [each for each in others if each.speed and not each.changes]
    said = []
    if rivals:
        best = max(rivals, key=lambda each: each.speed or 0)
        is_ahead = (best.speed or 0) > (baseline.speed or 0)
        lead = "fastest on" if is_ahead else f"fastest on {baseline.host}. Next is"
        said.append(
            f"{found.workload} is estimated to run {lead} {best.host}, {_at(best, against)}."
        )
        if baseline.copies == 1 and (best.low or 0) < 1 < (best.high or 0):
            said.append("That range includes 1, so the two are too close to call.")
    if baseline.speed and baseline.copies > 1:
        said.append(
            f"With {baseline.copies} copies on {baseline.host}, each is estimated to run "
            f"{_at(baseline, 'one alone')}. {_scaling_sentence(baseline)}".strip()
        )
    for each in (each for each in others if each.speed and each.changes):
        said.append(f"On {each.label}, {found.workload} is estimated to run {_at(each, against)}.")
        if "cores" in each.changes and each.scaling and baseline.scaling:
            gain = max(each.scaling.throughput.values()) / max(baseline.scaling.throughput.values())
            said.append(f"Filled with copies, it does {gain:.2f} times the work.")
        if each.copies > 1 or "cores" in each.changes:
            said += filter(None, [_scaling_sentence(each)])
    if baseline.time_shares and not said:
        part = max(baseline.time_shares, key=baseline.time_shares.__getitem__)
        said.append(
            f"On {baseline.host}, the largest part of {found.workload}'s estimated time is "
            f"{_PARTS[part]}, at {baseline.time_shares[part]:.0%}."
        )
    is_any_unranked = any(each.cost_reason or each.reason for each in found.predictions)
    for unit, attribute in (("dollar", "work_per_dollar"), ("joule", "work_per_joule")):
        if len(priced := [each for each in found.predictions if getattr(each, attribute)]) > 1:
            best = max(priced, key=lambda each: getattr(each, attribute))
            among = f", of the {len(priced)} that can be ranked" if is_any_unranked else ""
            said.append(f"{best.host} does the most work for each {unit}{among}.")
    if unanswered := sum(1 for each in found.predictions if each.reason):
        said.append(
            f"There is no prediction for {plural(unanswered, 'host')}. The warnings say why."
        )
    return said


def _at(prediction: Prediction, against: str) -> str:
    likely = f"likely {prediction.low:.2f} to {prediction.high:.2f}"
    return f"at {prediction.speed:.2f} times the speed of {against} ({likely})"


def _scaling_sentence(prediction: Prediction) -> str:
    if not (scaling := prediction.scaling):
        return ""
    if not scaling.limit:
        return "Throughput is still growing there."
    copies = "1 copy" if scaling.stops_at == 1 else f"{scaling.stops_at} copies"
    sentence = f"Scaling stops at {copies}, where {_LIMITS[scaling.limit]}."
    if scaling.limit == "cores" and scaling.slowed_by:
        cause = _CAUSES[scaling.slowed_by]
        sentence += f" Each then has {scaling.efficiency:.0%} of its speed, since {cause}."
    return sentence


def sections(found: Predictions, with_scaling: bool) -> list[Section]:
    answered = [each for each in found.ranked if each.speed]
    every = [
        _speeds(found, answered),
        _time_shares(answered),
        _costs(found, "dollar", "work_per_dollar"),
        _costs(found, "joule", "work_per_joule"),
        _scaling(found, answered) if with_scaling else None,
    ]
    return [each for each in every if each]


def report(found: Predictions, facts: dict[str, str]) -> Report:
    answered = [each for each in found.ranked if each.speed]
    caveats = Section("Assumptions and warnings", [*found.warnings])
    every = [*sections(found, True), _caches(found, answered), caveats]
    shown = [each for each in every if each and each.blocks]
    return Report(f"Predicted speed of {found.workload}", summary(found), shown, facts=facts)


def _number(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.2f}"


def _speeds(found: Predictions, answered: list[Prediction]) -> Section:
    baseline = found.predictions[0]
    is_crowded = baseline.copies > 1
    rows = [
        [
            each.label,
            _number(each.speed),
            f"{each.low:.2f} to {each.high:.2f}" if each.speed else ABSENT,
            *([_number(each.throughput)] if is_crowded else []),
        ]
        for each in found.ranked
    ]
    columns = [
        "Host",
        ">Speed",
        ">Likely range",
        *([f">All {baseline.copies}"] if is_crowded else []),
    ]
    note = (
        f"These are estimates. A speed of 1 is that of one copy alone on {baseline.host}. "
        "About four true speeds in five lie inside their range."
    )
    bars = [(each.label, each.low or 0, each.speed or 0, each.high or 0) for each in answered]
    caption = "Predicted speeds, with their ranges. Hosts whose ranges overlap may swap places."
    plot = [Plot("speeds", caption, partial(plots.speeds, bars[:_MOST_BARS]))] if bars else []
    return Section("Speed", [*plot, Table(columns, rows, note)])


def _time_shares(answered: list[Prediction]) -> Section | None:
    if not answered:
        return None
    rows = [[each.label, *(f"{each.time_shares[p]:.0%}" for p in _PARTS)] for each in answered]
    shares = [
        (each.label, {label: each.time_shares[part] for part, label in _PARTS.items()})
        for each in answered[:_MOST_BARS]
    ]
    caption = "The longest part of a bar is where a better host would gain the most."
    note = (
        "L2, LLC and DRAM latency are waits for data from there. Bandwidth is queueing for DRAM. "
        "TLB is what huge pages would save."
    )
    titles = [f">{label.replace(' ', chr(10))}" for label in _PARTS.values()]
    plot = Plot("time-shares", caption, partial(plots.time_shares, shares))
    return Section("Where the time goes", [plot, Table(["Host", *titles], rows, note)])


def _costs(found: Predictions, unit: str, attribute: str) -> Section | None:
    priced = [(work, each) for each in found.predictions if (work := getattr(each, attribute))]
    if len(priced) < 2:
        return None
    first, reference = priced[0]
    rows = [
        [each.host, str(each.priced_copies), _number(work / first)]
        for work, each in sorted(priced, key=lambda pair: -pair[0])
    ]
    note = f"Work is the throughput of that many copies per {unit}. It is 1 for {reference.host}."
    return Section(f"Work for each {unit}", [Table(["Host", ">Copies", ">Work"], rows, note)])


def _few(found: Predictions, hosts: list[Prediction]) -> list[Prediction]:
    """As many as a plot of lines can show: the baseline, a what-if, and the fastest."""
    return sorted(hosts, key=lambda each: each.host != found.predictions[0].host)[:_MOST_LINES]


def _scaling(found: Predictions, answered: list[Prediction]) -> Section | None:
    rows = [
        [
            each.label,
            str(scaling.stops_at or ABSENT),
            format_number(scaling.throughput[scaling.stops_at or max(scaling.throughput)]),
            _LIMITS[scaling.limit] if scaling.limit else "it is still growing",
        ]
        for each in answered
        if (scaling := each.scaling)
    ]
    if not rows:
        return None
    drawn = _few(found, [each for each in answered if each.scaling])
    lines = {each.label: [*each.scaling.throughput.items()] for each in drawn if each.scaling}
    caption = "Total throughput as copies are added. Where a line bends, they slow each other."
    note = (
        f"A throughput of 1 is one copy alone on {found.predictions[0].host}. Unless a host "
        "says otherwise, each of its CPUs is taken to be a core, and all to share one LLC."
    )
    table = Table(["Host", ">Copies", ">Throughput", "Why it stops"], rows, note)
    plot = Plot("scaling", caption, partial(plots.scaling, lines))
    return Section("Where scaling stops", [plot, table])


def _caches(found: Predictions, answered: list[Prediction]) -> Section | None:
    if not answered:
        return None
    marks = {each.label: [*each.cache_bytes.values()] for each in _few(found, answered)}
    caption = (
        "The workload's misses against cache size. Each host's marks are its L2 and the LLC that "
        "one copy gets. More cache helps where the curve falls steeply past a mark."
    )
    rows = [
        [
            each.label,
            *map(format_size, each.cache_bytes.values()),
            *(format_number(each.features[name].value) for name in ("llc_mpki", "dram_gbps")),
        ]
        for each in answered
    ]
    note = "Sizes are what one copy gets. MPKI is misses per 1,000 instructions."
    blocks: list[Block] = [
        Plot("misses", caption, partial(plots.misses, found.miss_curve.points, marks)),
        Table(["Host", ">L2", ">LLC", ">LLC MPKI", ">DRAM GB/s"], rows, note),
    ]
    return Section("Caches", blocks)


def host_summary(host: HostFigures) -> list[str]:
    wanted = {
        "DRAM latency": host.dram_latency_ns,
        "DRAM bandwidth": host.dram_gbps or host.bandwidth,
        "LLC size": host.llc_size,
        "core speed": host.clock_ghz or host.core_speed,
    }
    if lacking := [what for what, known in wanted.items() if not known]:
        cost = "so a prediction for it will be less certain, or missing"
        return [f"{host.name} lacks its {listed(lacking)}, {cost}."]
    return [f"{host.name} has the main figures that a prediction needs."]


def host_table(host: HostFigures) -> Table:
    rows = [
        [
            name,
            figure_text(name, value),
            f"{share:.1%}" if (share := host.uncertainty.get(name)) else "",
        ]
        for name, value in host.figures.items()
    ]
    rows += [[f"claimed {name}", format_size(size), ""] for name, size in host.claimed.items()]
    rows += [
        [f"traffic_factor of {name}", format_number(factor), ""]
        for name, factor in host.traffic_factor.items()
    ]
    rows += [[name, "missing", ""] for name in host.missing]
    rows += [[name, plural(len(curve.points), "point"), ""] for name, curve in host.curves.items()]
    note = "Uncertainty is half of a 95% interval, within one run." if host.uncertainty else ""
    return Table(["Figure", ">Value", ">Uncertainty"], rows, note)
