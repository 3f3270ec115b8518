"""How often `report` calls noise a change, and whether it sees a run slowed by a fifth."""

import argparse
import csv
import shutil
import tempfile
from itertools import pairwise
from pathlib import Path

import extractors
from benchmarks import common
from extractors.match import changes


def slowed(run: Path, copy: Path, factor: float) -> Path:
    """The same run, had every slice taken longer."""
    trace = Path(shutil.copytree(run, copy), "trace.csv")
    rows = list(csv.DictReader(trace.read_text().splitlines()))
    for row in (each for each in rows if each["duration"]):
        is_time = row["event"] in ("kernel.thread_time", "busy_time", "duration_time")
        row |= {key: str(factor * float(row[key])) for key in ["duration", *["value"] * is_time]}
    with trace.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return copy


def flagged(before: Path, after: Path) -> float:
    found = changes.between(extractors.load(before), extractors.load(after))
    return sum(each.is_real for each in found) / len(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="stored runs, in place of 11 new ones")
    with tempfile.TemporaryDirectory() as folder:
        runs = parser.parse_args().runs or [
            extractors.run_sweep(counters="none", output=Path(folder, str(n))).path
            for n in range(11)
        ]
        noise = [flagged(*pair) for pair in pairwise(runs)]
        seen = [
            flagged(run, slowed(run, Path(folder, f"slow{n}"), 1.2)) for n, run in enumerate(runs)
        ]
    common.start_table("Points flagged", "Mean", "Range", "Goal")
    for name, shares, goal in (("Unchanged host", noise, "5%"), ("Slowed by 20%", seen, "some")):
        mean = sum(shares) / len(shares)
        common.row(name, f"{mean:.1%}", f"{min(shares):.0%} to {max(shares):.0%}", goal)


if __name__ == "__main__":
    main()
