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
# Parsing alone, in blocks so that memory stays bounded, after the imports that any reader needs.
_PYARROW = """
import sys, extractors.readers.formats, pyarrow, pyarrow.csv as csv
names = f"time {sys.argv[2]} value unit event running share metric label".split()
label = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
types = {"time": label, names[1]: label, "event": label, "value": pyarrow.float64()}
reading = csv.ReadOptions(column_names=names, skip_rows=2, block_size=2 << 20)
converting = csv.ConvertOptions(column_types=types, include_columns=[*types])
print(sum(map(len, csv.open_csv(sys.argv[1], reading, None, converting))))
"""
_READER = "import sys; from extractors.readers import formats; formats.read(sys.argv[1])"
_PLACE_COLUMNS = {"Per-socket CSV": "socket cpus", "Per-CPU CSV": "cpu"}
_MOST_POINTS = 10_000


def timed(command: list[str], results: list[tuple[float, str]]) -> float:
    """A process's seconds. Appends its peak resident MiB and its output.

    Its modules' bytecode is kept for the next run, as that of an installed package is.
    """
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": "bytecode"}
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=env
    ) as run:
        assert run.stdout
        printed = run.stdout.read()
        results.append((os.wait4(run.pid, 0)[2].ru_maxrss / 1024, printed))
    return time.perf_counter() - started


def _race(ours: list[str], theirs: list[str], pairs: int) -> tuple[list[str], str, str]:
    """The cells of both times, the speed-up and both peaks of memory; and both outputs."""
    own_runs: list[tuple[float, str]] = []
    peer_runs: list[tuple[float, str]] = []
    for command in (ours, theirs):  # which compiles their modules
        timed(command, [])
    peer, own, ratios = common.interleaved(
        partial(timed, theirs, peer_runs), partial(timed, ours, own_runs), common.pairs(pairs)
    )
    peaks = (f"{max(runs)[0]:.0f}" for runs in (own_runs, peer_runs))
    cells = [f"{own:.2f} s", f"{peer:.2f} s", common.ratio_text(ratios), *peaks]
    return cells, own_runs[0][1], peer_runs[0][1]


def against_pandas() -> None:
    common.start_table("200 MB", "perfprint", "pandas", "Speed-up (goal 2)", "MiB", "pandas's MiB")
    for name, columns in _PLACE_COLUMNS.items():
        traces.write(path := Path("trace.csv"), traces.LAYOUTS[name][0], 200)
        extract = [*common.PERFPRINT, "extract", "--json", str(path)]
        cells, ours, theirs = _race(extract, [sys.executable, "-c", _PANDAS, str(path), columns], 7)
        ipc = json.loads(ours)["features"]["ipc"]["value"]
        assert abs(ipc / float(theirs) - 1) < 1e-9, "the two disagree"
        common.row(name, *cells)


def against_pyarrow() -> None:
    """Our reader, which makes a whole trace, against pyarrow.csv, which only parses."""
    common.start_table("200 MB", "Reader", "pyarrow.csv", "Speed-up", "MiB", "pyarrow's MiB")
    for name, columns in _PLACE_COLUMNS.items():
        traces.write(path := Path("trace.csv"), traces.LAYOUTS[name][0], 200)
        ours = [sys.executable, "-c", _READER, str(path)]
        common.row(name, *_race(ours, [sys.executable, "-c", _PYARROW, str(path), columns], 3)[0])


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


def _repeated(run: Path, large: Path) -> None:
    """The same points over again, as many as a run may have."""
    manifest = json.loads((run / folder.MANIFEST).read_text())
    points = manifest["points"]
    manifest["points"] = [
        points[n % len(points)] | {"label": f"point {n}"} for n in range(_MOST_POINTS)
    ]
    header, *lines = (run / folder.TRACE).read_text().splitlines(keepends=True)
    rows = [(int(point), rest) for point, _, rest in (line.partition(",") for line in lines)]
    large.mkdir()
    (large / folder.MANIFEST).write_text(json.dumps(manifest))
    with (large / folder.TRACE).open("w") as file:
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
    common.run_parts(__doc__, against_pandas, against_pyarrow, readers, sweeps)
