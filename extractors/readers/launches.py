"""GPU kernel launches, as every GPU profiler's reader yields them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from extractors.readers import metrics
from extractors.trace import Series
from extractors.trace_builder import TraceBuilder


@dataclass
class Launch:
    kernel: str
    seconds: float = math.nan
    device: str = ""
    invocations: int = 1  # more in a summary, whose amounts are then totals
    amounts: dict[str, float] = field(default_factory=dict)
    rates: dict[str, float] = field(default_factory=dict)


def add_all(launches: Iterable[Launch], builder: TraceBuilder) -> None:
    notes = builder.notes
    notes.device, notes.points_are = "gpu", "kernel"
    for launch in launches:
        seconds = launch.seconds if launch.seconds > 0 else math.nan
        builder.begin(launch.kernel, 0, seconds, intervals=launch.invocations)
        for name, amount in launch.amounts.items():
            builder.add(Series(name), amount)
        both = launch.amounts | launch.rates
        metrics.add(builder, {name: both[name] for name in both if metrics.is_used(name)}, seconds)
        builder.add(Series("launches"), launch.invocations)
        if notes.peak_dram_gbps:
            notes.meanings["peak_dram_bytes"] = f"({notes.peak_dram_gbps:g} GB/s * seconds)"
            builder.add(Series("peak_dram_bytes"), notes.peak_dram_gbps * 1e9 * seconds)
