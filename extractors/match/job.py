"""A comparison of workloads, from its options to its result."""

from extractors.analysis import builtin, inputs, trace_options
from extractors.analysis.extraction import Options
from extractors.analysis.inputs import Input, Loadables
from extractors.analysis.phases import each_phase
from extractors.base import caller
from extractors.match.options import MatchOptions
from extractors.match.ranking import Comparison, blend, rank
from extractors.model.fingerprint import feature_names


def load_references(against: Loadables = (), reading: Options | None = None) -> list[Input]:
    """Loads what to compare with: given nothing, the built-in fingerprints."""
    given = inputs.several(against) or builtin.builtin_fingerprints().values()
    return inputs.load_all(given, reading)


def load_subjects(options: MatchOptions) -> list[Input]:
    return inputs.load_all(options.subject, _reading(options))


def compare(options: MatchOptions, subjects: list[Input]) -> Comparison:
    features, reading = feature_names(options.features), _reading(options)
    references = load_references(options.against, reading)
    for source in (*subjects, *references):
        if source.run and (unfinished := source.run.unfinished):
            caller.current().warn(f"{source.run.path}: {unfinished}")
    ours, theirs = inputs.workloads_of(subjects), inputs.workloads_of(references)
    trace_options.check(reading, [*subjects, *references], [*ours, *theirs])
    if options.phases:
        ours, theirs = each_phase(ours), each_phase(theirs)
    comparison = (blend if options.mix else rank)(ours, theirs, features)
    for source in references:  # a check must not pass because a reference could not be read
        for path, why in source.unreadable.items():
            comparison.not_comparable[path] = why.rstrip(".")
    return comparison


def _reading(options: MatchOptions) -> Options:
    return Options(options.cores, options.cpu, steady=options.steady)
