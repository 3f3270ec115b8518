"""Throughput as copies fill a host, and what stops it from growing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from extractors.predict import model
from extractors.predict.host_model import HostModel
from extractors.predict.workload import WorkloadModel

Limit = Literal["cores", "dram_bandwidth", "llc"]

NO_PEAK = (
    "it gives no DRAM bandwidth for all its cores, which this many copies may need. Give dram_gbps."
)
_NEARLY_ALL = 0.95
_NEAR_THE_END = 0.85  # of the copies: steady growth also reaches nearly all just before its end
_MOST_COUNTS = 128  # of copies that are tried


@dataclass(frozen=True)
class Scaling:
    throughput: dict[int, float]  # by copies, over that of one copy on the baseline
    stops_at: int | None  # None where it is still growing, and the host's cores are not known
    limit: Limit | None
    efficiency: float  # one copy's speed there, over its speed alone
    slowed_by: Limit | None  # the main cause, where that is well below 1

    def to_dict(self) -> dict[str, object]:
        return vars(self) | {"throughput": [*map(list, self.throughput.items())]}


def is_predictable(workload: WorkloadModel, host: HostModel, copies: int) -> bool:
    """Without the host's peak, only while the copies need under half of its known bandwidth."""
    if host.dram.peak_gbps or copies == 1:
        return True
    outcome = model.run(workload, host, copies)
    return bool(outcome.running[0] == 1 or outcome.transfer_ns[0] < outcome.total_ns[0] / 2)


def up_to(most: int, workload: WorkloadModel, host: HostModel, baseline_speed: float) -> Scaling:
    counts = np.unique(np.round(np.linspace(1, most, _MOST_COUNTS)))
    outcome = model.run(workload, host, counts)
    throughput = outcome.speed * counts / baseline_speed

    def cause(index: int) -> Limit:
        """Bandwidth that binds, or else whichever of queueing and lost cache added more time."""
        added = {name: ns[index] - ns[0] for name, ns in outcome.ns.items()}
        is_bound = outcome.transfer_ns[index] >= _NEARLY_ALL * outcome.total_ns[index]
        lost_cache = added["llc"] + added["dram_latency"]
        return "dram_bandwidth" if is_bound or added["dram_bandwidth"] > lost_cache else "llc"

    stop = int(np.argmax(throughput >= _NEARLY_ALL * throughput.max()))
    limit: Limit | None = cause(-1)
    if counts[stop] >= _NEAR_THE_END * most:
        stop, limit = len(counts) - 1, "cores" if host.cores else None
    efficiency = float(outcome.speed[stop] / outcome.speed[0])
    return Scaling(
        throughput=dict(zip(counts.astype(int).tolist(), throughput.tolist(), strict=True)),
        stops_at=int(counts[stop]) if limit else None,
        limit=limit,
        efficiency=efficiency,
        slowed_by=cause(stop) if efficiency < _NEARLY_ALL else None,
    )
