"""A core's clock with no PMU: the speed of a chain of instructions whose latency is known."""

import statistics

from extractors.harness.process import Harness
from extractors.harness.protocol import Pace
from extractors.host import Host
from extractors.sources.probe import idle_point

# An addition takes one cycle anywhere, but a busy SMT sibling slows a chain of them by a quarter.
# It hardly slows multiplications, which take three cycles or more on x86, and vary on Arm.
_CYCLES_AN_ITERATION = {"instructions": 98, "multiplies": 1 + 3 * 97}
_SLICES = 5
# Slices are short, so that most escape an interruption. The warming outlasts the two milliseconds
# for which some cores stay slowed after AVX-512 code, which the harness itself may have run.
_PACE = Pace(iterations=5_000, min_ns=300_000, warm_min_ns=4_000_000)


def chains(host: Host) -> dict[str, int]:
    """The loops of the calibrate kernel that tell the clock, and their cycles an iteration."""
    names = _CYCLES_AN_ITERATION if host.arch == "x86_64" else ["instructions"]
    return {name: _CYCLES_AN_ITERATION[name] for name in names}


def measure_ghz(harness_command: list[str], host: Host) -> float:
    """By the faster chain, since a disturbance can only make one read low."""
    point, cycles = idle_point(host), chains(host)
    with Harness(harness_command, [host.cpus[0].id], point.slab_bytes, point.placement) as harness:

        def reading(chain: str) -> float:
            answer = harness.run(point.with_params({"what": chain}), _PACE, 0)
            return cycles[chain] * answer.iterations / answer.ns

        return max(statistics.median(reading(chain) for _ in range(_SLICES)) for chain in cycles)
