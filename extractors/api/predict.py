"""Describing hosts, and predicting a workload's speed on them. Nothing here measures."""

from collections.abc import Iterable, Mapping

from extractors.analysis import inputs
from extractors.analysis.extraction import Options
from extractors.analysis.inputs import HostSource, Loadable
from extractors.base.caller import argument
from extractors.base.documents import Document
from extractors.base.errors import InputError, abridged
from extractors.model.host_figures import HostFigures, merged, with_figures
from extractors.predict import job
from extractors.predict.result import Predictions
from extractors.report import predictions as shown
from extractors.report import provenance
from extractors.report.document import Report


def load_host(
    sources: HostSource | Iterable[HostSource] = (), figures: Mapping[str, object] | None = None
) -> HostFigures:
    """One host, from all its measurements. A later one wins, and `figures` win over all."""
    found = inputs.load_hosts(sources)
    if not found and not figures:
        raise InputError(
            f"Give a measurement of the host, or its figures with {argument('figures')}."
        )
    host = Document("the sources together", merged(found)).validate(HostFigures)
    if not figures:
        return host
    typed = Document(argument("figures"), dict(figures)).validate(HostFigures)
    return with_figures(host, typed, argument("figures"))


def predict_speeds(
    workload: Loadable,
    hosts: HostSource | Iterable[HostSource],
    *,
    what_if: Mapping[str, object] | None = None,
    copies: int | None = None,
    cpu: str | None = None,
    steady: bool = False,
) -> Predictions:
    """The workload's speed on each host, over that of one copy on the first."""
    loaded = inputs.load(workload, Options(cpu=cpu, steady=steady))
    found = job.predict(loaded, inputs.load_hosts(hosts), what_if or {}, copies)
    found.facts = provenance.facts_of([loaded])
    return found


def prediction_report(predictions: Predictions) -> Report:
    """The page to attach to a decision."""
    hosts = abridged(dict.fromkeys(each.host for each in predictions.predictions))
    estimates = "Speeds are estimated, from the workload's recording and each host's figures."
    return shown.report(
        predictions, predictions.facts | {"Figures": estimates, "Predicted for": hosts}
    )
