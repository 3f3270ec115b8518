"""Reducing `perf stat -x, -I --per-socket`, whole process, against pandas read_csv and groupby."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import common

_EVENTS = (
    *(
        "cycles",
        "instructions",
        "LLC-loads",
        "LLC-load-misses",
        "branch-misses",
        "L1-dcache-load-misses",
    ),
    *("L1-icache-load-misses", "dTLB-load-misses", "unc_m_cas_count.rd", "unc_m_cas_count.wr"),
)
_SCALES = (1e11, 8e10, 1e9, 2e8, 3e8, 2e9, 1e9, 1e8, 4e8, 2e8)
_PANDAS = """
import sys, pandas
names = "time socket cpus value unit event running share metric label".split()
rows = pandas.read_csv(sys.argv[1], names=names, comment="#", na_values=["<not counted>"])
sums = rows.groupby("event")["value"].sum()
print(sums["instructions"] / sums["cycles"])
"""


def write_trace(path: Path, megabytes: int) -> None:
    rng, second = np.random.default_rng(0), 0
    with path.open("w") as file:
        file.write("# started on Thu Jan  1 00:00:00 2026\n\n")
        while file.tell() < megabytes * 10**6:
            for counts in (
                (rng.uniform(0.8, 1.2, (1000, 2, len(_EVENTS))) * _SCALES).astype(int).tolist()
            ):
                second += 1
                if second % 5000 == 0:
                    counts[1][2] = "<not counted>"
                file.writelines(
                    f"{second + 1e-4:16.9f},S{socket},64,{count},,{event},64000123456,100.00,,\n"
                    for socket in (0, 1)
                    for event, count in zip(_EVENTS, counts[socket], strict=True)
                )


def timed(command: list[str], results: list[tuple[float, str]]) -> float:
    """Appends the peak resident MiB and the output."""
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as run:
        assert run.stdout
        printed = run.stdout.read()
        results.append((os.wait4(run.pid, 0)[2].ru_maxrss / 1024, printed))
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, default=2000, help="MB of the second file; 0 for none")
    large = parser.parse_args().large
    common.start_table("MB", "perfprint", "pandas", "Speed-up (goal 1.5)", "Peak MiB", "pandas MiB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.csv")
        extract = [*common.PERFPRINT, "extract", "--json", str(path)]
        ours: list[tuple[float, str]] = []
        theirs: list[tuple[float, str]] = []
        write_trace(path, 200)
        peer, own, ratios = common.interleaved(
            partial(timed, [sys.executable, "-c", _PANDAS, str(path)], theirs),
            partial(timed, extract, ours),
            7,
        )
        ipc = json.loads(ours[0][1])["features"]["ipc"]["value"]
        assert abs(ipc / float(theirs[0][1]) - 1) < 1e-9, "the two disagree"
        peaks = (f"{max(each)[0]:.0f}" for each in (ours, theirs))
        common.row(200, f"{own:.2f} s", f"{peer:.2f} s", common.ratio_text(ratios), *peaks)
        if large:
            write_trace(path, large)
            seconds = min(timed(extract, ours) for _ in range(2))
            common.row(large, f"{seconds:.2f} s", "", "", f"{max(ours[-2:])[0]:.0f}", "")


if __name__ == "__main__":
    main()
