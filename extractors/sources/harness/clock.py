"""A core's clock with no PMU: the speed of a chain of instructions whose latency is known."""

import statistics

from extractors.kernels.builtin import clock_chains
from extractors.model.host import Host
from extractors.sources.harness.probe import idle_point
from extractors.sources.harness.process import Harness
from extractors.sources.harness.protocol import Pace

_SLICES = 5  # their median ignores two that were disturbed
# Slices are short, so that most escape an interruption. The warming outlasts the two milliseconds
# for which some cores stay slowed after AVX-512 code, which the harness itself may have run.
_PACE = Pace(iterations=5_000, min_ns=300_000, warm_min_ns=4_000_000)


def measure_ghz(harness_command: list[str], host: Host) -> float:
    """The clock by the faster chain, since a disturbance can only make one read low."""
    point, cycles = idle_point(host), clock_chains(host.arch)
    with Harness(harness_command, [host.cpus[0].id], point.slab_bytes, point.placement) as harness:

        def reading(chain: str) -> float:
            answer = harness.run(point.with_params({"what": chain}), _PACE, 0)
            return cycles[chain] * answer.iterations / answer.ns

        return max(statistics.median(reading(chain) for _ in range(_SLICES)) for chain in cycles)
