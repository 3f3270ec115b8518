"""How near tune comes to a bandwidth, and to hidden knobs. proxy.py has the fits to programs."""

import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks import common
from benchmarks.common import perfprint
from extractors.model import catalog

SIMULATE = ("--counters", "simulate", "--llc-size", "4MiB", "--simulator", "callgrind")
SIX = ("l1d_mpki", "l1i_mpki", "llc_mpki", "branch_mpki", "dram_bytes_per_ki", "dram_read_fraction")
EXAMPLE = Path(__file__).parent.parent / "examples/service"
HIDDEN = ((24, 40, 32, 6), (150, 5, 64, 0), (6, 90, 16, 20))


def tuned(folder: str, *arguments: str | Path) -> tuple[Any, str]:
    started = time.perf_counter()
    fit = perfprint("tune", "-o", folder, *arguments)
    return fit, f"{fit['evaluations']} in {time.perf_counter() - started:.0f} s"


def values(features: Mapping[str, Any], key: str = "value") -> dict[str, float]:
    return {name: each[key] for name, each in features.items()}


def worst(
    found: Mapping[str, float], wanted: Mapping[str, float], names: tuple[str, ...] = SIX
) -> str:
    """As match compares them, with 0.02 on a share counted as 5%."""

    def error(name: str) -> float:
        spec = catalog.features()[name]
        ours, theirs = (max(each[name], spec.floor) for each in (found, wanted))
        return abs(ours - theirs) / (0.4 if spec.kind == "share" else theirs)

    name = max(names, key=error)
    return f"{error(name):.1%} {name}"


def bandwidths() -> None:
    sweep = common.stored("sweep", "stream", "--set", "threads=CORES", "--counters", "none")
    peak = max(point["features"]["dram_gbps"]["value"] for point in sweep["points"])
    common.start_table(f"Share of the peak, {peak:.1f} GB/s", "Error", "Outcome", "Evaluations")
    for share in (0.25, 0.5, 0.9, 10):
        Path("target.yaml").write_text(f"features: {{dram_gbps: {share * peak}}}")
        fit, cost = tuned(f"bandwidth-{share}", "--target", "target.yaml", "--counters", "none")
        common.row(
            f"{share:.0%}", f"{fit['features']['dram_gbps']['error']:+.1%}", fit["outcome"], cost
        )


def example() -> None:
    common.output_of(["cc", "-O2", "-o", "service", EXAMPLE / "service.c"])
    common.start_table("Hidden MB, reads, stride, writes", "Found", "Worst", "Evaluations")
    for number, hidden in enumerate(HIDDEN):
        knobs = dict(zip(("BUFFER_MB", "READS", "STRIDE", "WRITES"), map(str, hidden), strict=True))
        record = [
            *common.PERFPRINT,
            "record",
            *SIMULATE,
            "-o",
            f"hidden{number}",
            "--",
            "./service",
        ]
        subprocess.run(record, env=os.environ | knobs, capture_output=True, check=True)
        space = ("--space", EXAMPLE / "knobs.yaml", "--", "./service")
        fit, cost = tuned(f"found{number}", "--target", f"hidden{number}", *SIMULATE, *space)
        errors = worst(values(fit["features"]), values(fit["features"], "target"))
        common.row(hidden, tuple(fit["params"].values()), errors, cost)


if __name__ == "__main__":
    common.require("valgrind")
    common.run_parts(__doc__, bandwidths, example)
