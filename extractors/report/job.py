"""A report, from its options to its sections."""

from extractors.analysis import inputs
from extractors.analysis.extraction import Options
from extractors.analysis.inputs import Input
from extractors.base.arguments import refuse_unused
from extractors.base.errors import InputError
from extractors.match.changes import Criteria
from extractors.match.job import load_references
from extractors.model.fingerprint import feature_names
from extractors.report import compose
from extractors.report.document import Report
from extractors.report.options import ReportOptions


def build(options: ReportOptions) -> Report:
    worse = {
        feature: direction
        for names, direction in options.worse.items()
        for feature in feature_names([names], "worse")
    }
    criteria = Criteria(options.threshold, feature_names(options.features), worse)
    runs = inputs.load_all(options.runs, Options(kernel=options.kernel, scope=options.scope))
    _check_runs(options, runs)
    for run in runs:
        if run.trace is not None:  # two recordings of one program differ only in their paths
            run.name = run.whole.name = " ".join(filter(None, [run.name, options.scope]))
    first, against = runs[0], inputs.several(options.against)
    if against or (first.workloads[0].device == "cpu" and not first.fit):
        references = load_references(against)
    else:
        references = inputs.load_all(first.fit.target if first.fit and first.fit.target else ())
    report = compose.compose(runs, references, options.per, criteria, bool(against))
    if not (report.compared or report.unchecked):
        refuse_unused(
            "without a second run that has points or features in common with the first",
            features=criteria.features,
            **options.changed("worse", "threshold"),
        )
    return report


def _check_runs(options: ReportOptions, runs: list[Input]) -> None:
    """Refuses the options that these runs give no meaning to."""
    if not runs:
        raise InputError("There is nothing to report on. Give at least one run.")
    first = runs[0]
    for run in runs:  # a later sweep only lends its peaks
        if options.scope and run.trace is None and (run is first or not run.run):
            raise InputError(f"{run.name} has no scopes. Only recordings and traces do.")
    if not any(map(_has_kernels, runs)):
        refuse_unused("here: no run has kernels", kernel=options.kernel)
    if len(first.workloads) != 1 or first.run or not first.workloads[0].counts:
        refuse_unused(f"here: {first.name} has no raw counts", **options.changed("per"))


def _has_kernels(source: Input) -> bool:
    if source.trace is not None:
        return source.trace.notes.points_are in ("kernel", "point")
    return bool(source.run or source.fleet or any(point.kernel for point in source.workloads))
