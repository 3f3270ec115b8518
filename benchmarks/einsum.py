"""The einsum kernel, with default and tuned tiles, against numpy's BLAS in interleaved pairs."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Mapping
from functools import partial

import numpy as np

from benchmarks import common

Knobs = Mapping[str, object]

_LARGE = {"m": 2048, "n": 10240, "k": 1280}
_OTHERS = ({"m": 1, "n": 10240, "k": 4096}, {"m": 64, "n": 4096, "k": 4096})
_REPEATS = 5


def _settings(knobs: Knobs) -> list[str]:
    return [word for name, value in knobs.items() for word in ("--set", f"{name}={value}")]


def ours(knobs: Knobs) -> float:
    options = ("--kernel", "einsum", "--counters", "none", "--repeats", str(_REPEATS))
    run = common.stored("sweep", *options, *_settings(knobs))
    return float(run["points"][0]["features"]["gflops"]["value"])


def blas(knobs: Knobs) -> float:
    """In a process of its own, since BLAS reads its thread count as it loads."""
    threads = str(knobs["threads"])
    limits = [f"{name}_NUM_THREADS={threads}" for name in ("OPENBLAS", "OMP", "MKL")]
    shape = (str(knobs[axis]) for axis in "mnk")
    command = ["env", *limits, sys.executable, "-m", "benchmarks.einsum", "--blas", *shape]
    return float(common.output_of(command))


def time_blas(m: int, n: int, k: int) -> float:
    rng = np.random.default_rng(0)
    left, right = (rng.uniform(-1, 1, (rows, k)).astype(np.float32) for rows in (m, n))
    out, seconds = left @ right.T, []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        np.matmul(left, right.T, out=out)
        seconds.append(time.perf_counter() - start)
    return 2 * m * n * k / statistics.median(seconds) / 1e9


def compare(name: str, knobs: Knobs, pairs: int, goal: object = "") -> None:
    own, peer, ratios = common.interleaved(partial(ours, knobs), partial(blas, knobs), pairs)
    shape = "x".join(str(knobs[axis]) for axis in "mnk")
    figures = (f"{own:.1f}", f"{peer:.1f}", common.ratio_text(ratios))
    common.row(shape, knobs["threads"], name, *figures, goal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--blas", type=int, nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.blas:
        return print(time_blas(*options.blas))

    common.start_table("m x n x k", "Threads", "Tiles", "Ours", "BLAS", "Ratio", "Goal")
    notes = []
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        shape = _LARGE | {"threads": threads}
        fit = common.stored("tune", "--maximize", "gflops", "--space", "einsum", *_settings(shape))
        compare("default", shape, options.pairs)
        compare("tuned", fit["params"], options.pairs, 0.8)
        for other in _OTHERS:
            compare("default", other | {"threads": threads}, options.pairs)
        verdict = "beat" if fit["baseline"]["beaten"] else "could not clearly beat"
        gain = fit["baseline"]["gain"]
        notes.append(f"tune {verdict} the defaults ({gain:+.1%}) with {fit['params']}.")
    return print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
