"""Every check that needs a GPU, in one sweep. It exits 1 if one is not met or not measured."""

import argparse
import math
import sys
import time
from typing import Any

from benchmarks import common
from extractors.sources.gpu import toolkit as device

Check = tuple[str, float, float, float]  # what, the result, and the least and most that pass


def figure(point: Any, name: str) -> float:
    return float(point["features"].get(name, {}).get("value", "nan"))


def checks_of(run: Any, data_sheet_gbps: float) -> list[Check]:
    largest = {point["kernel"]: point for point in run["points"]}  # sizes rise within a kernel
    speed = {name: figure(point, "throughput_gbps") for name, point in largest.items()}
    found = [
        ("copy over the API's copy", speed["copy"] / speed["memcpy"], 1.0, math.inf),
        ("read over the data sheet (aim: 0.93)", speed["read"] / data_sheet_gbps, 0.85, 1.0),
    ]
    for name in ("read", "write", "copy", "triad"):
        ratio = figure(largest[name], "dram_gbps") / speed[name]
        found.append((f"{name}: counted DRAM bytes over known", ratio, 0.97, 1.03))
    # From the A100 on, the L2 is two partitions, and one thread's data may be held in both.
    knee = figure(run, "l2_capacity_bytes") / run["host"]["device"]["l2_bytes"]
    return [*found, ("L2 knee over the L2", knee, 0.35, 1.25)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=("cuda", "hip", "opencl"))
    parser.add_argument("--data-sheet", type=float, help="GB/s. By default, the memory bus's.")
    parser.add_argument("--compile-only", action="store_true", help="The HIP build for gfx942.")
    options = parser.parse_args()
    if options.compile_only:
        print(f"Compiled with {device.build('hip', ['gfx942']).compiler}")
        return

    started = time.monotonic()
    run = common.stored("sweep", "--device", options.device, "--repeats", "7")
    gpu = run["host"]["device"]
    checks = checks_of(run, options.data_sheet or gpu["bus_gbps"] or math.nan)
    checks.append(("minutes", (time.monotonic() - started) / 60, 0, 10))

    print(gpu["name"], *run["warnings"], sep="\n")
    common.start_table("Check", "Result", "Goal", "Met")
    for label, value, least, most in checks:
        verdict = "not measured" if math.isnan(value) else least <= value <= most
        common.row(label, f"{value:.3f}", f"{least} to {most}", verdict)
    common.start_table("Feature", "Value")
    for name in run["features"]:
        common.row(name, f"{figure(run, name):.4g}")
    sys.exit(not all(least <= value <= most for _, value, least, most in checks))


if __name__ == "__main__":
    main()
