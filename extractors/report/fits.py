"""The outcome of a search."""

from extractors.base.errors import plural
from extractors.base.reasons import names_by_reason
from extractors.base.units import format_number, format_size
from extractors.kernels import regions
from extractors.model import catalog
from extractors.report.blocks import (
    ABSENT,
    Answer,
    Footnote,
    NextStep,
    Parts,
    Section,
    Table,
    titled,
)
from extractors.store.fits import Baseline, Fit, describe

_NOTICEABLE = 0.005
_COLUMNS_AT_ONCE = 4
_PUZZLING_ERROR = 0.25
_NEAR_ZERO = "Two values that are both near zero count as equal, whatever their ratio."


def headline(fit: Fit) -> str:
    after = f"after {fit.evaluations} evaluations"
    if not fit.target:
        return f"These are the best settings found {after}.{_against_baseline(fit.baseline)}"
    if fit.converged:
        but = (
            f" It leaves out {plural(len(fit.unmeasured), 'other feature')}."
            if fit.unmeasured
            else ""
        )
        return f"The fit matches {fit.target.name} on every fitted feature, {after}.{but}"
    why = {"unreachable": ", which is out of its reach", "out of budget": " within the budget"}
    errors = {n: abs(each["error"] or 0) for n, each in fit.features.items() if not each["within"]}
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
    yield Section("", [features_table(fit), *(f"Limit: {limit}." for limit in fit.limits)])
    for why, names in names_by_reason(fit.unmeasured).items():
        yield f"Not fitted: {names}: {why}."
    if fit.not_asked_for:
        yield Footnote(f"Not asked for: {', '.join(fit.not_asked_for)}.")
    yield from titled("Curves", curves_table(fit))
    yield from (f"Assumed: {assumption}" for assumption in fit.assumptions)
    yield Section("Knobs", [knobs_text(fit), *filter(None, [regions_table(fit)])])
    if fit.baseline and fit.baseline.params != fit.params:
        unlike = {
            k: value for k, value in fit.baseline.params.items() if value != fit.params.get(k)
        }
        yield Footnote(f"The baseline had {describe(unlike)}.")
    yield from titled("Sensitivity", *sensitivity_tables(fit))
    yield fit.provenance()


def next_step(fit: Fit) -> NextStep:
    if fit.kernel:
        return NextStep("to run it, here or on another host", ["replay", fit.path])
    return NextStep("for a page with plots", ["report", fit.path, "-o", "fit.html"])


def features_table(fit: Fit) -> Table:
    rows = [_row(fit, name) for name in fit.features]
    errors = (abs(each["error"] or 0) for each in fit.features.values() if each["within"])
    note = _NEAR_ZERO if max(errors, default=0) > _PUZZLING_ERROR else ""
    return Table(["Feature", ">Value", ">Target", ">Error", "Verdict"], rows, note)


def knobs_text(fit: Fit) -> str:
    tabled = "regions" if regions_table(fit) else ""
    return describe({name: value for name, value in fit.params.items() if name != tabled})


def regions_table(fit: Fit) -> Table | None:
    if fit.user_kernel or not (fit.kernel and "regions" in fit.params):
        return None
    rows = [
        [
            each.order.name,
            format_size(each.bytes),
            format_number(each.rate),
            "yes" if each.is_written else "",
        ]
        for each in regions.parse(str(fit.params["regions"]))
    ]
    return Table(["Region", ">Size", ">Lines per step", "Written"], rows)


def curves_table(fit: Fit) -> Table | None:
    rows = [
        [name, f"{each['median']:.1%}", f"{each['worst']:.1%}"]
        for name, each in fit.curve_errors.items()
    ]
    note = "The proxy's simulated curves against the target's, at every size that both have."
    return Table(["Curve", ">Median error", ">Worst"], rows, note) if rows else None


def sensitivity_tables(fit: Fit) -> list[Table]:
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
    found = fit.features[name]
    if found["target"] is None:
        return [name, format_number(found["value"]), "", "", "maximized"]
    error = ABSENT if found["error"] is None else f"{found['error']:+.1%}"
    if catalog.features()[name].kind == "share":
        error = f"{found['value'] - found['target']:+.3f}"
    verdict = "within" if found["within"] else "out"
    return [name, format_number(found["value"]), format_number(found["target"]), error, verdict]
