"""Predictions for the terminal and for a page: the answer first, then the evidence."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter

from extractors.base.errors import plural
from extractors.base.units import format_number, format_size
from extractors.model.host_figures import HostFigures, figure_text
from extractors.predict.result import Prediction, Predictions
from extractors.predict.terms import TERMS
from extractors.report import prediction_plots as plots
from extractors.report.answers import listed
from extractors.report.blocks import ABSENT, Plot, Section, Table
from extractors.report.document import Report

_LIMITS = {
    "cores": "every core is busy",
    "dram_bandwidth": "DRAM bandwidth runs out",
    "llc": "the copies crowd each other out of the LLC",
}
_CAUSES = {"dram_bandwidth": "they queue for DRAM", "llc": "they share the LLC"}
_COST_UNITS = ("dollar", "joule")
_MOST_BARS, _MOST_LINES = 40, 5  # that a plot can show legibly


def summary(result: Predictions) -> list[str]:
    baseline, *others = result.predictions
    against = f"one copy alone on {baseline.host}" if baseline.copies > 1 else baseline.host
    sentences = []
    if rivals := [other for other in others if other.speed and not other.changes]:
        best = max(rivals, key=lambda rival: rival.speed or 0)
        is_ahead = (best.speed or 0) > (baseline.speed or 0)
        lead = "fastest on" if is_ahead else f"fastest on {baseline.host}. Next is"
        sentences.append(
            f"{result.workload} is estimated to run {lead} {best.host}, {_at(best, against)}."
        )
        if baseline.copies == 1 and (best.low or 0) < 1 < (best.high or 0):
            sentences.append("That range includes 1, so the two are too close to call.")
    if baseline.speed and baseline.copies > 1:
        sentences.append(
            f"With {baseline.copies} copies on {baseline.host}, each is estimated to run "
            f"{_at(baseline, 'one alone')}."
        )
        sentences += _about_scaling(baseline)
    if (last := result.predictions[-1]).changes and last.speed:
        sentences += _about_change(result.workload, last, baseline, against)
    if (shares := baseline.time_shares) and not sentences:
        term = max(TERMS, key=lambda term: shares[term.name])
        sentences.append(
            f"On {baseline.host}, the largest part of {result.workload}'s estimated time is "
            f"{term.label}, at {shares[term.name]:.0%}."
        )
    sentences += _about_costs(result)
    if unanswered := sum(1 for prediction in result.predictions if prediction.reason):
        sentences.append(
            f"There is no prediction for {plural(unanswered, 'host')}. The warnings say why."
        )
    return sentences


def _at(prediction: Prediction, against: str) -> str:
    likely = f"likely {prediction.low:.2f} to {prediction.high:.2f}"
    return f"at {prediction.speed:.2f} times the speed of {against} ({likely})"


def _about_change(
    workload: str, changed: Prediction, baseline: Prediction, against: str
) -> Iterator[str]:
    yield f"On {changed.label}, {workload} is estimated to run {_at(changed, against)}."
    if "cores" in changed.changes and changed.scaling and baseline.scaling:
        gain = max(changed.scaling.throughput.values()) / max(baseline.scaling.throughput.values())
        yield f"With a copy on every core, it does {gain:.2f} times the work."
    if changed.copies > 1 or "cores" in changed.changes:
        yield from _about_scaling(changed)


def _about_scaling(prediction: Prediction) -> Iterator[str]:
    if not (scaling := prediction.scaling):
        return
    if not scaling.limit:
        yield "Throughput is still growing there."
        return
    copies = "1 copy" if scaling.stops_at == 1 else f"{scaling.stops_at} copies"
    yield f"Scaling stops at {copies}, where {_LIMITS[scaling.limit]}."
    if scaling.limit == "cores" and scaling.slowed_by:
        cause = _CAUSES[scaling.slowed_by]
        yield f"Each then has {scaling.efficiency:.0%} of its speed, since {cause}."


def _priced(result: Predictions, unit: str) -> list[tuple[float, Prediction]]:
    """The hosts that have a figure of work for each dollar or joule, with that figure."""
    return [
        (work, host) for host in result.predictions if (work := getattr(host, f"work_per_{unit}"))
    ]


def _about_costs(result: Predictions) -> Iterator[str]:
    is_any_unranked = any(host.cost_reason or host.reason for host in result.predictions)
    for unit in _COST_UNITS:
        if len(priced := _priced(result, unit)) > 1:
            _, best = max(priced, key=itemgetter(0))
            among = f", of the {len(priced)} that can be ranked" if is_any_unranked else ""
            yield f"{best.host} does the most work for each {unit}{among}."


def sections(result: Predictions, with_scaling: bool) -> list[Section]:
    every = [_speeds(result), _time_shares(result), *(_costs(result, unit) for unit in _COST_UNITS)]
    return [*filter(None, [*every, _scaling(result) if with_scaling else None])]


def report(result: Predictions, facts: dict[str, str]) -> Report:
    caveats = Section("Assumptions and warnings", [*result.warnings])
    every = [*sections(result, True), _caches(result), caveats]
    shown = [section for section in every if section and section.blocks]
    return Report(f"Predicted speed of {result.workload}", summary(result), shown, facts=facts)


def _answered(result: Predictions) -> list[Prediction]:
    return [prediction for prediction in result.ranked if prediction.speed]


def _for_lines(result: Predictions, hosts: list[Prediction]) -> list[Prediction]:
    """As many as a plot of lines can show: the baseline, a what-if, and the fastest."""
    baseline = result.predictions[0].host
    return sorted(hosts, key=lambda prediction: prediction.host != baseline)[:_MOST_LINES]


def _number(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.2f}"


def _speeds(result: Predictions) -> Section:
    baseline = result.predictions[0]
    totals = [f">All {baseline.copies}"] if baseline.copies > 1 else []
    rows = [
        [
            host.label,
            _number(host.speed),
            f"{host.low:.2f} to {host.high:.2f}" if host.speed else ABSENT,
            *([_number(host.throughput)] if totals else []),
        ]
        for host in result.ranked
    ]
    note = (
        f"These are estimates. A speed of 1 is that of one copy alone on {baseline.host}. "
        "The real speed should fall in this range 80% of the time."
    )
    table = Table(["Host", ">Speed", ">Likely range", *totals], rows, note)
    drawn = _answered(result)[:_MOST_BARS]
    bars = [(host.label, host.low or 0, host.speed or 0, host.high or 0) for host in drawn]
    caption = "Predicted speeds, with their ranges. Hosts whose ranges overlap may swap places."
    plot = [Plot("speeds", caption, partial(plots.speeds, bars))] if bars else []
    return Section("Speed", [*plot, table])


def _time_shares(result: Predictions) -> Section | None:
    shares = [
        (host.label, {term.label: host.time_shares[term.name] for term in TERMS})
        for host in _answered(result)
    ]
    if not shares:
        return None
    titles = [">" + term.label.replace(" ", "\n") for term in TERMS]
    rows = [[host, *(f"{share:.0%}" for share in by_term.values())] for host, by_term in shares]
    table = Table(["Host", *titles], rows, " ".join(term.note for term in TERMS if term.note))
    caption = "The longest part of a bar is where a better host would gain the most."
    plot = Plot("time-shares", caption, partial(plots.time_shares, shares[:_MOST_BARS]))
    return Section("Where the time goes", [plot, table])


def _costs(result: Predictions, unit: str) -> Section | None:
    if len(priced := _priced(result, unit)) < 2:
        return None
    first, reference = priced[0]
    rows = [
        [prediction.host, str(prediction.priced_copies), _number(work / first)]
        for work, prediction in sorted(priced, key=itemgetter(0), reverse=True)
    ]
    note = f"Work is the throughput of that many copies per {unit}. It is 1 for {reference.host}."
    return Section(f"Work for each {unit}", [Table(["Host", ">Copies", ">Work"], rows, note)])


def _scaling(result: Predictions) -> Section | None:
    if not (hosts := [host for host in _answered(result) if host.scaling]):
        return None
    rows = [
        [
            host.label,
            str(scaling.stops_at or ABSENT),
            format_number(scaling.throughput[scaling.stops_at or max(scaling.throughput)]),
            _LIMITS[scaling.limit] if scaling.limit else "it is still growing",
        ]
        for host in hosts
        if (scaling := host.scaling)
    ]
    drawn = _for_lines(result, hosts)
    lines = {host.label: [*host.scaling.throughput.items()] for host in drawn if host.scaling}
    caption = "Total throughput as copies are added. Where a line bends, they slow each other."
    note = (
        f"A throughput of 1 is one copy alone on {result.predictions[0].host}. Unless a host "
        "says otherwise, each CPU counts as a core, and all cores share one LLC."
    )
    table = Table(["Host", ">Copies", ">Throughput", "Why it stops"], rows, note)
    plot = Plot("scaling", caption, partial(plots.scaling, lines))
    return Section("Where scaling stops", [plot, table])


def _caches(result: Predictions) -> Section | None:
    if not (hosts := _answered(result)):
        return None
    marks = {host.label: [*host.cache_bytes.values()] for host in _for_lines(result, hosts)}
    caption = (
        "The workload's misses against cache size. Each host's marks are its L2 and the LLC that "
        "one copy gets. More cache helps where the curve falls steeply past a mark."
    )
    rows = [
        [
            host.label,
            *map(format_size, host.cache_bytes.values()),
            *(format_number(host.features[name].value) for name in ("llc_mpki", "dram_gbps")),
        ]
        for host in hosts
    ]
    note = "Sizes are what one copy gets. MPKI is misses per 1,000 instructions."
    table = Table(["Host", ">L2", ">LLC", ">LLC MPKI", ">DRAM GB/s"], rows, note)
    plot = Plot("misses", caption, partial(plots.misses, result.miss_curve.points, marks))
    return Section("Caches", [plot, table])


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
