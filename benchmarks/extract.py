"""Reducing traces and sweeps: against pandas as whole processes, and each reader's own speed."""

import json
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import perfprint
from benchmarks import common, traces
from extractors.store import folder

_PANDAS = """
import sys, pandas
names = f"time {sys.argv[2]} value unit event running share metric label".split()
rows = pandas.read_csv(sys.argv[1], names=names, comment="#", na_values=["<not counted>"])
sums = rows.groupby("event")["value"].sum()
print(sums["instructions"] / sums["cycles"])
"""
_MOST_POINTS = 10_000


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


def against_pandas() -> None:
    common.start_table("200 MB", "perfprint", "pandas", "Speed-up (goal 2)", "MiB", "pandas's MiB")
    path = Path("trace.csv")
    for name, columns in (("Per-socket CSV", "socket cpus"), ("Per-CPU CSV", "cpu")):
        traces.write(path, traces.LAYOUTS[name][0], 200)
        ours: list[tuple[float, str]] = []
        theirs: list[tuple[float, str]] = []
        peer, own, ratios = common.interleaved(
            partial(timed, [sys.executable, "-c", _PANDAS, str(path), columns], theirs),
            partial(timed, [*common.PERFPRINT, "extract", "--json", str(path)], ours),
            common.pairs(7),
        )
        ipc = json.loads(ours[0][1])["features"]["ipc"]["value"]
        assert abs(ipc / float(theirs[0][1]) - 1) < 1e-9, "the two disagree"
        peaks = (f"{max(each)[0]:.0f}" for each in (ours, theirs))
        common.row(name, f"{own:.2f} s", f"{peer:.2f} s", common.ratio_text(ratios), *peaks)


def _best_of_three(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, "gc.enable()", number=1, repeat=3))


def readers() -> None:
    """From the file to its fingerprint, in a process that has its imports."""
    common.start_table("Layout", "MB", "MB/s (goal 20)", "MB/s at four times the size")
    for name, (layout, megabytes) in traces.LAYOUTS.items():
        rates = []
        for size in (megabytes, 4 * megabytes):
            traces.write(path := Path("trace.txt"), layout, size)
            assert perfprint.extract(path).features, name
            seconds = _best_of_three(partial(perfprint.extract, path))
            rates.append(f"{path.stat().st_size / 1e6 / seconds:.0f}")
        common.row(name, megabytes, *rates)


def _repeated(run: Path, into: Path) -> None:
    """The same points over again, as many as a run may have."""
    manifest = json.loads((run / folder.MANIFEST).read_text())
    points = manifest["points"]
    manifest["points"] = [
        points[n % len(points)] | {"label": f"point {n}"} for n in range(_MOST_POINTS)
    ]
    header, *lines = (run / folder.TRACE).read_text().splitlines(keepends=True)
    rows = [(int(point), rest) for point, _, rest in (line.partition(",") for line in lines)]
    into.mkdir()
    (into / folder.MANIFEST).write_text(json.dumps(manifest))
    with (into / folder.TRACE).open("w") as file:
        file.write(header)
        for first in range(0, _MOST_POINTS, len(points)):
            file.writelines(f"{first + n},{rest}" for n, rest in rows if first + n < _MOST_POINTS)


def sweeps() -> None:
    common.perfprint("sweep", "-o", "run")
    own, peer, ratios = common.interleaved(
        partial(timed, [*common.PERFPRINT, "match", "run"], []),
        partial(timed, [sys.executable, "-c", "import pandas"], []),
        common.pairs(11),
    )
    common.start_table("Case", "Measured", "Goal")
    measured = f"{own:.2f} s against {peer:.2f} s: {common.ratio_text(ratios)}"
    common.row("`match` of the default sweep, over `import pandas`", measured, 1.5)
    common.perfprint("sweep", "--counters", "none", "-o", "timed")
    for name in ("timed", "run"):
        _repeated(Path(name), large := Path(f"large-{name}"))
        seconds = _best_of_three(partial(perfprint.load_run, large))
        megabytes = (large / folder.TRACE).stat().st_size / 1e6
        common.row(
            f"Loading {_MOST_POINTS:,} points, {megabytes:.0f} MB", f"{seconds:.1f} s", "5 s"
        )


if __name__ == "__main__":
    common.run_parts(__doc__, against_pandas, readers, sweeps)
