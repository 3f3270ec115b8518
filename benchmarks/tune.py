"""How near tune comes: to real programs, published profiles, bandwidths and hidden knobs."""

import json
import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks import common
from benchmarks.programs import programs
from extractors import catalog

SIMULATE = ("--counters", "simulate", "--llc-size", "4MiB")
SIX = ("l1d_mpki", "l1i_mpki", "llc_mpki", "branch_mpki", "dram_bytes_per_ki", "dram_read_fraction")
EXAMPLE = Path(__file__).parent.parent / "examples/service"
HIDDEN = ((24, 40, 32, 6), (150, 5, 64, 0), (6, 90, 16, 20))


def perfprint(*arguments: str | Path) -> Any:
    return json.loads(common.output_of([*common.PERFPRINT, arguments[0], "--json", *arguments[1:]]))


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


def exported(folder: str) -> dict[str, float]:
    """Measured from outside: the difference between recordings of N and 2N iterations."""
    perfprint("replay", folder, "--export", f"{folder}-c")
    common.output_of(["make", "-C", f"{folder}-c"])
    short, long = (
        common.stored("record", *SIMULATE, "--", f"{folder}-c/proxy", "--iterations", count)[
            "counts"
        ]
        for count in ("200", "400")
    )
    gained = {name.removeprefix("sim."): long[name] - short[name] for name in long}
    per_ki = {name: 1000 * count / gained["instructions"] for name, count in gained.items()}
    traffic = per_ki["dram_read_bytes"] + per_ki["dram_write_bytes"]
    return {name: per_ki[name.replace("mpki", "misses")] for name in SIX[:4]} | {
        "dram_bytes_per_ki": traffic,
        "dram_read_fraction": per_ki["dram_read_bytes"] / traffic,
    }


def real_programs() -> None:
    common.require("sort", "xz", "sqlite3", "gcc", "make")
    common.start_table("Program", *SIX, "Evaluations", "Worst", "At half the length", "Exported C")
    for name, command in programs(Path.cwd()).items():
        target = values(perfprint("record", *SIMULATE, "-o", name, "--", *command)["features"])
        fit, cost = tuned(f"{name}-fit", "--target", name, *SIMULATE)
        fitted = values(fit["features"])
        # The fit's own figures are at twice the usual length; a replay's are at the usual.
        replayed = values(
            common.stored("replay", f"{name}-fit", *SIMULATE)["points"][0]["features"]
        )
        errors = (
            worst(fitted, target),
            worst(replayed, target),
            worst(exported(f"{name}-fit"), fitted),
        )
        common.row(name, *(f"{target[feature]:.3g}" for feature in SIX), cost, *errors)


def profiles() -> None:
    common.start_table("Profile", *SIX[:3], "Evaluations")
    for name in (f"dcperf-{each}-emr" for each in ("taobench", "mediawiki", "django")):
        fit, cost = tuned(name, "--target", name, *SIMULATE)
        common.row(
            name, *(f"{fit['features'][feature]['error']:+.1%}" for feature in SIX[:3]), cost
        )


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
    common.run_parts(__doc__, real_programs, profiles, bandwidths, example)
