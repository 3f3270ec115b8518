"""Reading, matching and reporting. Nothing here measures, or needs a compiler."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from extractors.analysis import builtin, inputs, trace_options
from extractors.analysis import job as extraction
from extractors.analysis.extraction import Options
from extractors.analysis.inputs import Input, Loadables
from extractors.analysis.job import Reduce, Reduced
from extractors.analysis.phases import each_phase
from extractors.base import caller
from extractors.base.arguments import refuse_unused
from extractors.base.caller import argument
from extractors.base.errors import InputError, choices, quoted
from extractors.match.changes import THRESHOLD, Criteria, Direction
from extractors.match.ranking import Comparison, blend, rank
from extractors.model.fingerprint import Fingerprint, feature_names
from extractors.report import openmetrics

if TYPE_CHECKING:
    from extractors.report.document import Report


def load(name: Loadables) -> list[Fingerprint]:
    """The workloads of a run, fit, fleet, fingerprint, trace, folder of those, or built-in name."""
    return inputs.workloads_of(inputs.load_all(name))


def extract(
    traces: Loadables,
    *,
    cores: float | None = None,
    cpu: str | None = None,
    by: str | None = None,
    start: float = 0,
    end: float = math.inf,
    steady: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    group_by: str = "cpu",
) -> Fingerprint:
    """The fingerprint of one recording, or of several pooled. `start` and `end` are seconds."""
    if scheduler is not None:
        refuse_unused(f"with {argument('scheduler')}, whose workers do the reading", jobs=jobs != 1)
    reduced = reduce_all(traces, Options(cores, cpu, by, start, end, steady), jobs, scheduler)
    return reduced.population(group_by).fingerprint(reduced.unreadable)


def extract_intervals(
    traces: Loadables,
    *,
    cpu: str | None = None,
    start: float = 0,
    end: float = math.inf,
    steady: bool = False,
) -> list[dict[str, object]]:
    """A row for each interval of each recording, with its features. One that it lacks is absent."""
    options = Options(cpu=cpu, start=start, end=end, steady=steady, keeps_intervals=True)
    return reduce_all(traces, options, 1, None).interval_rows()


def to_openmetrics(workloads: Loadables) -> str:
    """Their features as gauges, in the text that Prometheus reads."""
    return openmetrics.text_of([each.whole for each in inputs.load_all(workloads)])


def reduce_all(
    traces: Loadables, options: Options, jobs: int | None, scheduler: str | None
) -> Reduced:
    spread = None if scheduler is None else partial(_on_cluster, scheduler)
    return extraction.reduce_all(traces, options, jobs, spread)


def _on_cluster(
    address: str, reduce: Reduce, paths: list[Path]
) -> Iterator[list[Fingerprint | str]]:
    from extractors.fleet.dask_cluster import connect  # asyncio is slow to import

    with connect(address) as cluster:
        absolute = [path.absolute() for path in paths]
        yield from cluster.map(reduce, extraction.batches(absolute, len(cluster.workers)))


def references(against: Loadables, options: Options | None = None) -> list[Input]:
    """Given none, the built-in fingerprints."""
    return inputs.load_all(
        inputs.several(against) or builtin.builtin_fingerprints().values(), options
    )


def compare(
    subject: Loadables,
    against: Loadables = (),
    *,
    features: Iterable[str] = (),
    cores: float | None = None,
    cpu: str | None = None,
    steady: bool = False,
    phases: bool = False,
    mix: bool = False,
) -> Comparison:
    """Ranks every pair, or with `mix` blends the subjects. `against` defaults to the built-ins."""
    only, options = feature_names(features), Options(cores, cpu, steady=steady)
    ours, theirs = inputs.load_all(subject, options), references(against, options)
    for run in (each.run for each in (*ours, *theirs) if each.run):
        if unfinished := run.unfinished:
            caller.current().warn(f"{run.path}: {unfinished}")
    sides = [inputs.workloads_of(ours), inputs.workloads_of(theirs)]
    trace_options.check(options, [*ours, *theirs], [*sides[0], *sides[1]])
    subjects, wanted = map(each_phase, sides) if phases else sides
    found = (blend if mix else rank)(subjects, wanted, only)
    for each in theirs:  # a check must not pass because a reference could not be read
        found.not_comparable |= {path: why.rstrip(".") for path, why in each.unreadable.items()}
    return found


def build_report(
    runs: Loadables,
    against: Loadables = (),
    *,
    kernel: str = "",
    scope: str = "",
    per: str = "second",
    threshold: float = THRESHOLD,
    features: Iterable[str] = (),
    worse: Mapping[str, str] | None = None,
) -> "Report":
    """The first run is the subject, and the baseline for any others.

    They are compared on `features`, if any are given. `worse` says of a feature whether "higher"
    or "lower" is the regression.
    """
    from extractors.report import behaviour, compose  # which extracting and matching do without

    criteria = Criteria(threshold, feature_names(features), _directions(worse or {}))
    if per not in behaviour.PER:
        raise InputError(f"{argument('per')} {quoted(per)}: {choices(per, behaviour.PER)}")
    if not (found := inputs.load_all(runs, Options(kernel=kernel, scope=scope))):
        raise InputError("There is nothing to report on. Give at least one run.")
    first = found[0]
    for each in found:  # a later sweep only lends its peaks
        if scope and each.trace is None and (each is first or not each.run):
            raise InputError(f"{each.name} has no scopes. Only recordings and traces do.")
    refuse_unused("here: no run has kernels", kernel=kernel and not any(map(_has_kernels, found)))
    has_counts = len(first.workloads) == 1 and not first.run and first.workloads[0].counts
    refuse_unused(f"here: {first.name} has no raw counts", per=per != "second" and not has_counts)
    for each in (each for each in found if each.trace is not None):
        # Two recordings of one program differ only in where they are stored.
        each.name = each.whole.name = " ".join(filter(None, [each.name, scope]))
    if inputs.several(against) or (first.workloads[0].device == "cpu" and not first.fit):
        wanted = references(against)
    else:
        wanted = inputs.load_all(first.fit.target if first.fit and first.fit.target else ())
    report = compose.compose(found, wanted, per, criteria, bool(inputs.several(against)))
    if not (report.compared or report.unchecked):
        refuse_unused(
            "without a second run that has points or features in common with the first",
            features=criteria.features,
            worse=worse,
            threshold=threshold != THRESHOLD,
        )
    return report


def _has_kernels(found: Input) -> bool:
    if found.trace is not None:
        return found.trace.notes.points_are in ("kernel", "point")
    return bool(found.run or found.fleet or any(each.kernel for each in found.workloads))


def _directions(given: Mapping[str, str]) -> dict[str, Direction]:
    known: dict[str, Direction] = {"higher": "higher", "lower": "lower"}
    found: dict[str, Direction] = {}
    for name, way in given.items():
        if not (direction := known.get(str(way).strip().lower())):
            remedy = choices(str(way), known)
            raise InputError(f"{argument('worse')}: {quoted(way)} is not a direction. {remedy}")
        found |= dict.fromkeys(feature_names([name], "worse"), direction)
    return found
