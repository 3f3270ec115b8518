"""What a host's DRAM delivers to some number of threads, and how their traffic slows a load."""

from dataclasses import dataclass

import numpy as np

from extractors.kernels.model import LINE
from extractors.model.host_figures import HostFigures
from extractors.model.trace import Floats
from extractors.predict.assumptions import Assumption

_LINES_IN_FLIGHT = 24  # for one core. By Little's law, that is 15 GB/s at 100 ns
_ANY_THREADS = 1e6  # more than any host has
_SAME_PEAK = 0.05  # two runs of one benchmark differ by this much
_ERROR_OF_FACTOR = 0.14  # half of the way from 1 to 4/3, as a log ratio
# Latency over idle latency, against the share of the peak that is in use.
_USUAL_LOAD, _USUAL_SLOWDOWN = np.array([(0, 1), (0.5, 1.2), (0.85, 1.7), (1, 3)]).T


@dataclass(frozen=True)
class Dram:
    threads: Floats  # from 1 up
    gbps: Floats  # that they draw together
    has_peak: bool  # the last of them is the most that the host can draw
    load_gbps: Floats
    slowdown: Floats  # of a miss, under that load

    def available(self, threads: Floats) -> Floats:
        """Between two known counts, each thread adds its share until the larger one's is met."""
        last = len(self.threads) - 1
        below = np.searchsorted(self.threads, threads, "right") - 1
        in_proportion = self.gbps[below] * threads / self.threads[below]
        found: Floats = np.minimum(in_proportion, self.gbps[np.minimum(below + 1, last)])
        return found

    def slowed_by(self, gbps: Floats) -> Floats:
        found: Floats = np.interp(gbps, self.load_gbps, self.slowdown)
        return found


def dram_of(figures: HostFigures, latency_ns: float, doubts: list[Assumption]) -> Dram:
    """`dram_gbps` and `dram_thread_gbps` set the two ends, and the curves give the shape."""
    by_threads, peak = _as_traffic(figures, doubts)
    stretch = _stretch(figures, by_threads, peak, doubts)
    is_loaded = max(by_threads, default=0) >= min(2, figures.cores or figures.cpus or 2)
    has_peak = bool(peak) or (is_loaded and "dram_gbps" not in figures.missing)
    alone = figures.dram_thread_gbps or by_threads.get(1)
    alone = alone or _one_thread(
        by_threads or ({_ANY_THREADS: peak} if peak else {}), latency_ns, doubts
    )
    if peak and (figures.dram_thread_gbps or 0) > peak:
        doubts.append(Assumption(f"one thread is held to its dram_gbps of {peak:.3g}."))
    # No thread draws more for having company.
    by_threads = {n: min(n * alone, stretch * gbps) for n, gbps in by_threads.items()} | {1: alone}
    if peak:
        by_threads = {n: min(gbps, peak) for n, gbps in by_threads.items()} | {_ANY_THREADS: peak}
    threads, gbps = np.array(sorted(by_threads.items())).T
    gbps = np.maximum.accumulate(gbps)

    if figures.loaded_latency:
        load, ns = np.array(figures.loaded_latency.points).T
        return Dram(threads, gbps, has_peak, stretch * load, np.maximum.accumulate(ns) / ns[0])
    sentence = (
        "it has no curve of latency under load, so latency is taken to rise by a fifth at half "
        "of its bandwidth, and to triple at all of it."
    )
    doubts.append(Assumption(sentence, ("dram_bandwidth",), 0.4, only_when_shared=True))
    return Dram(threads, gbps, has_peak, _USUAL_LOAD * gbps[-1], _USUAL_SLOWDOWN)


def _as_traffic(
    figures: HostFigures, doubts: list[Assumption]
) -> tuple[dict[float, float], float | None]:
    """The curve and the peak in bytes that DRAM moves, which is how a workload's are counted."""
    factors = figures.traffic_factor
    if factors:
        sentence = (
            "STREAM does not count the read before a store, so its rate is taken times "
            f"{max(factors.values()):.3g} as DRAM traffic. Change traffic_factor if that is wrong."
        )
        doubts.append(Assumption(sentence, ("dram_bandwidth",), _ERROR_OF_FACTOR))
    points = figures.bandwidth.points if figures.bandwidth else []
    by_threads = {max(1, n): gbps * factors.get("bandwidth", 1) for n, gbps in points}
    return by_threads, figures.dram_gbps and figures.dram_gbps * factors.get("dram_gbps", 1)


def _stretch(
    figures: HostFigures,
    by_threads: dict[float, float],
    peak: float | None,
    doubts: list[Assumption],
) -> float:
    """The factor that takes the heaviest traffic on the host's curves to its `dram_gbps`."""
    traffic = [gbps for threads, gbps in by_threads.items() if threads > 1]
    traffic += [gbps for gbps, _ in figures.loaded_latency.points] if figures.loaded_latency else []
    if not (traffic and peak):
        return 1
    stretch = peak / max(traffic)
    if abs(stretch - 1) > _SAME_PEAK:
        sentence = (
            f"its curves end at {max(traffic):.3g} GB/s, and are scaled to its dram_gbps of "
            f"{peak:.3g}."
        )
        doubts.append(Assumption(sentence, ("dram_bandwidth",), 0.2, only_when_shared=True))
    return stretch


def _one_thread(
    by_threads: dict[float, float], latency_ns: float, doubts: list[Assumption]
) -> float:
    gbps = _LINES_IN_FLIGHT * LINE / latency_ns
    rule = f"is taken to be {_LINES_IN_FLIGHT} cache lines for each DRAM latency."
    if not by_threads:
        sentence = f"it gives no DRAM bandwidth, so one thread's {rule}"
        doubts.append(Assumption(sentence, ("dram_bandwidth",), 0.6, is_guess=True))
        return gbps
    sentence = f"its DRAM bandwidth is for many threads, so one thread's {rule}"
    doubts.append(Assumption(sentence, ("dram_bandwidth",), 0.4))
    fewest = min(by_threads)
    return min(by_threads[fewest], max(gbps, by_threads[fewest] / fewest))
