"""Reducing a folder of hosts' traces, whole process: a pool against one process, at two sizes."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import common
from benchmarks.extract import timed

_SECONDS = 60


def write_hosts(folder: Path, count: int, slow: int = -1, ipc: float = 1.2) -> list[Path]:
    """A minute of `perf stat -x, -I 1000` each. Hosts differ by 3%, and `slow` by 40%."""
    folder.mkdir(parents=True)
    rng, paths = np.random.default_rng(0), [folder / f"host{n}.csv" for n in range(count)]
    for number, path in enumerate(paths):
        work = 1e10 * ipc * rng.normal(1, 0.03) * (0.6 if number == slow else 1)
        rates = {"cycles": 1e10, "instructions": work, "LLC-load-misses": work / 500}
        noise = rng.normal(1, 0.01, (_SECONDS, len(rates))).tolist()
        path.write_text(
            "".join(
                f"{second:.9f},{rate * factor:.0f},,{event},1000000000,100.00,,\n"
                for second, factors in enumerate(noise, 1)
                for (event, rate), factor in zip(rates.items(), factors, strict=True)
            )
        )
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    common.start_table("Traces", "Serial, s", "Pooled, s", "Speed-up", "Goal", "Peak MiB")
    for count, pairs in ((1000, 3), (10_000, 1)):
        with tempfile.TemporaryDirectory() as scratch:
            write_hosts(folder := Path(scratch, "hosts"), count)
            command = [*common.PERFPRINT, "extract", str(folder), "--json"]
            runs: list[tuple[float, str]] = []
            serial, pooled, ratios = common.interleaved(
                partial(timed, [*command, "--jobs", "1"], []), partial(timed, command, runs), pairs
            )
        memory = f"{max(mebibytes for mebibytes, _ in runs):.0f}"
        speed_up = common.ratio_text(ratios)
        common.row(f"{count:,}", f"{serial:.1f}", f"{pooled:.1f}", speed_up, 1.6, memory)


if __name__ == "__main__":
    main()
