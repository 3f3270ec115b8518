"""The outcome of a search."""

from collections import defaultdict
from functools import partial

from extractors.base.errors import plural
from extractors.base.reasons import names_by_reason
from extractors.base.units import format_number, format_size
from extractors.kernels import regions
from extractors.model import catalog
from extractors.report import plots
from extractors.report.blocks import (
    ABSENT,
    Answer,
    Block,
    Footnote,
    NextStep,
    Parts,
    Plot,
    Section,
    Table,
    titled,
)
from extractors.store.fits import Baseline, Fit, describe, read_log

_NOTICEABLE = 0.005  # a smaller sensitivity would print as 0.00
_COLUMNS_AT_ONCE = 4  # of features, in 80 characters
_PUZZLING_ERROR = 0.25  # so large an error beside the verdict `within` needs explaining
_NEAR_ZERO = "Two values that are both near zero count as equal, whatever their ratio."


def headline(fit: Fit) -> str:
    after = f"after {fit.evaluations} evaluations"
    if not fit.target:
        return f"These are the best settings found {after}.{_against_baseline(fit.baseline)}"
    if fit.converged:
        left_out = plural(len(fit.unmeasured), "other feature")
        but = f" It leaves out {left_out}." if fit.unmeasured else ""
        return f"The fit matches {fit.target.name} on every fitted feature, {after}.{but}"
    why = {"unreachable": ", which is out of its reach", "out of budget": " within the budget"}
    errors = {n: abs(row["error"] or 0) for n, row in fit.features.items() if not row["within"]}
    worst = max(errors, key=errors.__getitem__, default=None)
    off = f"is {errors[worst]:.0%} off on {worst}" if worst and errors[worst] else "is shown below"
    return (
        f"The fit does not match {fit.target.name}{why.get(fit.outcome, '')}. "
        f"The nearest that it came, {after}, {off}."
    )


def _against_baseline(baseline: Baseline | None) -> str:
    if not baseline:
        return ""
    figure = format_number(baseline.value)
    if not baseline.beaten:
        return f" They do not clearly beat the baseline, which gave {figure}."
    by = "" if baseline.gain is None else f" by {baseline.gain:.1%}"
    return f" They beat the baseline's {figure}{by}."


def sections(fit: Fit) -> Parts:
    yield Answer(headline(fit))
    yield Section("", [_features_table(fit), *(f"Limit: {limit}." for limit in fit.limits)])
    for why, names in names_by_reason(fit.unmeasured).items():
        yield f"Not fitted: {names}: {why}."
    if fit.not_asked_for:
        yield Footnote(f"Not asked for: {', '.join(fit.not_asked_for)}.")
    yield from titled("Curves", _curves_table(fit))
    yield from (f"Assumed: {assumption}" for assumption in fit.assumptions)
    yield Section("Knobs", [_knobs_text(fit), *filter(None, [_regions_table(fit)])])
    if fit.baseline and fit.baseline.params != fit.params:
        unlike = {
            k: value for k, value in fit.baseline.params.items() if value != fit.params.get(k)
        }
        yield Footnote(f"The baseline had {describe(unlike)}.")
    yield from titled("Sensitivity", *_sensitivity_tables(fit))
    yield fit.provenance()


def page_section(fit: Fit) -> Section:
    blocks: list[Block | None] = [
        _convergence(fit),
        _features_table(fit),
        *(f"Limit: {limit}." for limit in fit.limits),
        _curves_table(fit),
        *(f"Assumed: {assumption}" for assumption in fit.assumptions),
        f"Knobs: {_knobs_text(fit)}",
        _regions_table(fit),
        *_sensitivity_tables(fit),
    ]
    return Section("Search", [*filter(None, blocks)])


def _convergence(fit: Fit) -> Plot | None:
    stages, least = defaultdict(list), 0.01 if fit.target else 0  # a log scale has no zero
    for evaluation in read_log(fit.path) if fit.path else ():
        if (loss := evaluation.loss) is not None:
            stages[str(evaluation.stage)].append((evaluation.number, max(abs(loss), least)))
    label = "Distance, in tolerances" if fit.target else next(iter(fit.features))
    direction = "Lower is nearer the target." if fit.target else "Higher is better."
    draw = partial(plots.convergence, stages, label, bool(fit.target))
    caption = f"Every evaluation ({fit.source}). {direction}"
    return Plot("convergence", caption, draw) if stages else None


def next_step(fit: Fit) -> NextStep:
    if fit.kernel:
        return NextStep("to run it, here or on another host", ["replay", fit.path])
    return NextStep("for a page with plots", ["report", fit.path, "-o", "fit.html"])


def _features_table(fit: Fit) -> Table:
    rows = [_row(fit, name) for name in fit.features]
    errors = (abs(row["error"] or 0) for row in fit.features.values() if row["within"])
    note = _NEAR_ZERO if max(errors, default=0) > _PUZZLING_ERROR else ""
    return Table(["Feature", ">Value", ">Target", ">Error", "Verdict"], rows, note)


def _knobs_text(fit: Fit) -> str:
    tabled = "regions" if _regions_table(fit) else ""
    return describe({name: value for name, value in fit.params.items() if name != tabled})


def _regions_table(fit: Fit) -> Table | None:
    if fit.user_kernel or not (fit.kernel and "regions" in fit.params):
        return None
    rows = [
        [r.order.name, format_size(r.bytes), format_number(r.rate), "yes" if r.is_written else ""]
        for r in regions.parse(str(fit.params["regions"]))
    ]
    return Table(["Region", ">Size", ">Lines per step", "Written"], rows)


def _curves_table(fit: Fit) -> Table | None:
    rows = [
        [name, f"{errors['median']:.1%}", f"{errors['worst']:.1%}"]
        for name, errors in fit.curve_errors.items()
    ]
    note = "The proxy's simulated curves against the target's, at every size that both have."
    return Table(["Curve", ">Median error", ">Worst"], rows, note) if rows else None


def _sensitivity_tables(fit: Fit) -> list[Table]:
    def cell(move: float | None) -> str:
        if move is None:
            return ABSENT
        return f"{move:+.2f}" if abs(move) >= _NOTICEABLE else "0"

    names, tables = list(fit.features) if any(fit.sensitivity.values()) else [], []
    for first in range(0, len(names), _COLUMNS_AT_ONCE):
        shown = names[first : first + _COLUMNS_AT_ONCE]
        rows = [
            [knob, *(cell(moves.get(n)) for n in shown)] for knob, moves in fit.sensitivity.items()
        ]
        note = (
            "Each cell is the feature's change in %, when the knob is 1% higher. "
            "A dash means that the search could not tell."
        )
        tables.append(Table(["Knob", *(f">{name}" for name in shown)], rows, note))
    return tables


def _row(fit: Fit, name: str) -> list[str]:
    fitted = fit.features[name]
    if fitted["target"] is None:
        return [name, format_number(fitted["value"]), "", "", "maximized"]
    error = ABSENT if fitted["error"] is None else f"{fitted['error']:+.1%}"
    if catalog.features()[name].kind == "share":
        error = f"{fitted['value'] - fitted['target']:+.3f}"
    verdict = "within" if fitted["within"] else "out"
    return [name, format_number(fitted["value"]), format_number(fitted["target"]), error, verdict]
