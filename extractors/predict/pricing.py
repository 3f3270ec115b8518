"""The work that a host does for its price and its power."""

from extractors.predict import scaling
from extractors.predict.ranges import Case
from extractors.predict.result import Prediction

_NO_CORES = "it does not say how many cores its price or watts are for. Give cores."


def add_costs(prediction: Prediction, case: Case, baseline: Case, fills_host: bool) -> None:
    """A price is for the whole host, so `fills_host` puts a copy on every core."""
    workload, host = case.workload, case.host
    price, watts = host.figures.price_per_hour, host.figures.watts
    if not (price or watts):
        return
    if not (copies := host.cores if fills_host else case.copies):
        prediction.cost_reason = _NO_CORES
    elif not scaling.is_predictable(workload, host, copies):
        prediction.cost_reason = scaling.NO_PEAK
    else:
        throughput = copies * Case(workload, host, copies).speed / baseline.speed
        prediction.priced_copies = copies
        prediction.work_per_dollar = throughput / price if price else None
        prediction.work_per_joule = throughput / watts if watts else None
