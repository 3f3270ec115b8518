"""The built-in simulator: its curves against cachegrind, its cost against callgrind, its models."""

import os
import re
import resource
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import common
from benchmarks.programs import programs, redis

MIB = 1 << 20
SIZES = (MIB, 2 * MIB, 8 * MIB, 32 * MIB)
PATTERNS = Path(__file__).parent.parent / "tests/programs/patterns.c"
# Branch MPKI on real CPUs, with other inputs: SPEC CPU 2026 on an i9-14900K (jia.je), and
# Stockfish 15 on an i7-1260P (github.com/dendibakh/perf-book).
COUNTED = {
    "sqlite3": "0.13 to 1.67",
    "python": "0.01 to 0.58",
    "cc1": "1.5 to 4.7",
    "xz": "3.5 to 5.3",
    "stockfish": "4.66",
}


def recorded(*arguments: str, llc: str = "8MiB") -> Any:
    return common.stored("record", "--counters", "simulate", "--llc-size", llc, *arguments)


def cachegrind(command: Sequence[str], llc_bytes: int) -> tuple[int, int]:
    """Instructions and LLC misses. Unlike a PMU, it counts each repeat of a string instruction."""
    out = Path(f"cachegrind.{llc_bytes}")
    ways = 12 if llc_bytes % 3 == 0 else 16
    # With chasing, it would count both halves of a && b.
    options = ["--cache-sim=yes", "--vex-guest-chase=no", f"--LL={llc_bytes},{ways},64"]
    common.output_of(
        ["valgrind", "--tool=cachegrind", *options, f"--cachegrind-out-file={out}", *command]
    )
    lines = dict(re.findall(r"^(events|summary): (.*)", out.read_text(), re.M))
    counts = dict(zip(lines["events"].split(), map(int, lines["summary"].split()), strict=True))
    return counts["Ir"], counts["ILmr"] + counts["DLmr"] + counts["DLmw"]


def accuracy() -> None:
    columns = (f"{size // MIB} MiB" for size in SIZES)
    common.start_table("Program", "Instructions", *columns, "Branch MPKI", "Counted on real CPUs")
    met = []
    for name, command in programs(Path.cwd()).items():
        with ThreadPoolExecutor(2) as pool:
            recording = pool.submit(recorded, "--", *command)
            theirs = list(pool.map(partial(cachegrind, command), SIZES))
        ours = recording.result()
        curve = dict(ours["curves"]["llc_mpki"]["points"])
        instructions = ours["counts"]["sim.instructions"]
        pairs = [
            (curve[size], 1000 * misses / instructions)
            for size, (_, misses) in zip(SIZES, theirs, strict=True)
        ]
        met += [abs(own - peer) <= max(0.05, 0.05 * peer) for own, peer in pairs]
        common.row(
            name,
            f"{instructions / theirs[0][0] - 1:+.3%}",
            *(f"{own:.2f}, {peer:.2f}" for own, peer in pairs),
            f"{ours['features']['branch_mpki']['value']:.2f}",
            COUNTED.get(name, ""),
        )
    print(f"\n{sum(met)} of {len(met)} points are within 5% or 0.05.")


def cpu_seconds(command: Sequence[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    common.output_of(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cost() -> None:
    """Of the pass alone: the time that `record` takes with no simulator is taken off both."""

    def record(*arguments: str) -> float:
        return cpu_seconds(
            [*common.PERFPRINT, "record", "-o", f"run{time.monotonic_ns()}", *arguments]
        )

    def seconds(simulator: str, command: list[str]) -> float:
        return (
            record("--counters", "simulate", "--simulator", simulator, "--", *command) - own_start
        )

    own_start = min(record("--counters", "none", "--", "true") for _ in range(3))
    seconds("builtin", ["true"])  # builds the tool
    common.start_table(
        "Program", "Native, s", "Built-in, s", "Slow-down", "Over one callgrind pass"
    )
    for name, command in programs(Path.cwd()).items():
        own, peer = (partial(seconds, each, command) for each in ("builtin", "callgrind"))
        ours, _, ratios = common.interleaved(own, peer, common.pairs(3))
        native = min(cpu_seconds(command) for _ in range(3))
        common.row(
            name, f"{native:.2f}", f"{ours:.1f}", f"{ours / native:.0f}", common.ratio_text(ratios)
        )


def peak_mib(command: Sequence[str]) -> float:
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return os.wait4(child.pid, 0)[2].ru_maxrss / 1024


def models() -> None:
    common.output_of(["cc", "-O2", "-pthread", "-o", "patterns", PATTERNS])

    def run(*words: object, flags: Sequence[str] = ()) -> dict[str, float]:
        found = recorded(*flags, "--", "./patterns", *map(str, words))
        return {name: each["value"] for name, each in found["features"].items()} | dict(
            found["counts"]
        )

    common.start_table("Case", "Measured", "Goal")
    worst = max(run("branch", period, 2_000_000)["branch_mpki"] for period in (2, 13, 32, 64))
    common.row("Branch MPKI of patterns of 2 to 64 outcomes, at worst", f"{worst:.3f}", "Under 1")
    tosses = run("branch", 0, 2_000_000)["sim.branch_misses"] / 2_000_000
    common.row("Coin tosses that are missed", f"{tosses:.1%}", "About half")
    for mode, goal in (("stream", "Under 0.25"), ("probe", "Over 0.7")):
        found = run(mode, MIB, 4)
        common.row(
            f"Demand misses over all, {mode}",
            f"{found['llc_demand_mpki'] / found['llc_mpki']:.3f}",
            goal,
        )
    timed = [run("multiply", 0, 15_000_000, flags=["--extra-pass", "time"]) for _ in range(5)]
    known = timed[0]["sim.instructions"] / (15_000_000 * 30 * 3)
    ratios = common.ratio_text([each["ipc"] / known for each in timed])
    common.row("Estimated IPC of a chain of multiplies, over the known", ratios, "0.9 to 1.1")
    one, four = (run("own", 6 * MIB // 64, 20, count)["llc_mpki"] for count in (1, 4))
    common.row("LLC MPKI of four 6 MiB processes, over one's", f"{four / one:.1f}", "4 or more")
    large = ["./patterns", "write", str(4096 * MIB // 64), "1"]
    record = [*common.PERFPRINT, "record", "--counters", "simulate", "-o", "large", "--"]
    extra = peak_mib([*record, *large]) - peak_mib(large)
    common.row("Memory beyond a 4 GiB program's own", f"{extra:.0f} MiB", "")


def service() -> None:
    common.require("redis-server", "redis-benchmark")
    names = ["instructions_per_request", "dram_bytes_per_request", "llc_mpki", "llc_demand_mpki"]
    names += ["l2_mpki", "l1d_mpki", "l1i_mpki", "dtlb_mpki", "branch_mpki"]
    common.start_table("Fills", "Seconds", *names)
    for fills in (1, 2):
        started = time.monotonic()
        features = recorded(*redis(fills))["features"]
        figures = (f"{features[name]['value']:.4g}" for name in names)
        common.row(fills, f"{time.monotonic() - started:.0f}", *figures)


if __name__ == "__main__":
    common.require("valgrind", "cc")
    common.run_parts(__doc__, accuracy, cost, models, service)
