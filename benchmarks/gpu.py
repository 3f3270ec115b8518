"""Every check that needs a GPU. With --compile-only, just the HIP build for gfx90a."""

import argparse
import sys
from typing import Any

from benchmarks import common
from extractors.harness import gpu as device


def figure(point: Any, name: str) -> float:
    return float(point["features"].get(name, {}).get("value", "nan"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=("cuda", "hip", "opencl"))
    parser.add_argument("--compile-only", action="store_true")
    options = parser.parse_args()
    if options.compile_only:
        print(f"Compiled with {device.build('hip', ['gfx90a']).compiler}")
        return

    run = common.stored("sweep", "--device", options.device, "--repeats", "9")
    largest = {point["kernel"]: point for point in run["points"]}  # sizes rise within a kernel
    copy, memcpy = (figure(largest[name], "throughput_gbps") for name in ("copy", "memcpy"))
    checks = [("copy over the API's copy, slices interleaved", copy / memcpy, 1.0, float("inf"))]
    for name in ("read", "write", "copy", "triad"):
        ratio = figure(largest[name], "dram_gbps") / figure(largest[name], "throughput_gbps")
        checks.append((f"{name}: counted DRAM bytes over known", ratio, 0.95, 1.05))
    # From the A100 on, the L2 is two partitions, and one thread's data may be held in both.
    claimed = run["host"]["device"]["l2_bytes"]
    knee = figure(run, "l2_capacity_bytes") / claimed
    checks.append(
        ("L2 knee over the L2, or one partition", knee * (2 if knee < 0.7 else 1), 0.75, 1.25)
    )

    print(f"{run['host']['device']['name']}. {' '.join(run['warnings'])}")
    common.start_table("Check", "Result", "Goal", "Met")
    for label, value, least, most in checks:
        common.row(label, f"{value:.3f}", f"{least} to {most}", least <= value <= most)
    sys.exit(not all(least <= value <= most for _, value, least, most in checks))


if __name__ == "__main__":
    main()
