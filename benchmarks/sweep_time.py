"""Whole-process time of a size sweep against likwid-bench's, and how well two runs agree."""

import os
import statistics
import tempfile
import time

from benchmarks import common, likwid

SIZES = [4096 << n for n in range(19)]


def read_sweep() -> tuple[float, list[float]]:
    started = time.perf_counter()
    run = common.stored(
        "sweep", "--kernel", "read", "--set", "size=4KiB..1GiB", "--counters", "none"
    )
    speeds = [point["features"]["throughput_gbps"]["value"] for point in run["points"]]
    return time.perf_counter() - started, speeds


def likwid_sweep(variant: str) -> float:
    """likwid-bench chooses each point's length, as it does for anyone who gives none."""
    started = time.perf_counter()
    for size in SIZES:
        likwid.rate(variant, size, 1, None)
    return time.perf_counter() - started


def default_sweep_from_cold() -> float:
    with tempfile.TemporaryDirectory() as os.environ["PERFPRINT_CACHE"]:
        started = time.perf_counter()
        common.stored("sweep", "--counters", "none")
        return time.perf_counter() - started


def main() -> None:
    common.require("likwid-bench")
    variant = likwid.best("load.*", SIZES[3], 1, 100_000)
    read_sweep()  # compiles
    runs = [read_sweep() for _ in range(3)]
    theirs = likwid_sweep(variant)
    runs += [read_sweep() for _ in range(3)]
    ours = statistics.median(seconds for seconds, _ in runs)
    apart = sorted(
        statistics.median(abs(a / b - 1) for a, b in zip(runs[n][1], runs[n + 1][1], strict=True))
        for n in (0, 1, 3, 4)
    )
    common.start_table("Measure", "Result", "Goal")
    common.row("19-point read sweep", f"{ours:.1f} s; likwid-bench {theirs:.0f} s", "")
    common.row("Theirs over ours", f"{theirs / ours:.1f}", 15)
    common.row("Two runs, at the median point", ", ".join(f"{each:.1%}" for each in apart), "3%")
    common.row("Default sweep, compiling included", f"{default_sweep_from_cold():.1f} s", "20 s")


if __name__ == "__main__":
    main()
