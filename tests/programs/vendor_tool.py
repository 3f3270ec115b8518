"""Stands in for nvcc, hipcc, ncu, rocprofv3 or rocprof, by the name that it is called with.

A compiler builds the OpenCL layer instead, so the harness really runs. A profiler checks its
arguments, runs the program, and then replays STAND_IN_REPLAY or reports the known traffic.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

tool, *words = sys.argv[1:]


def compile_or_link():
    if words == ["--version"]:
        return print(f"stand-in {tool}, release 13.0")
    assert {"-gencode=arch=compute_90,code=sm_90", "--offload-arch=gfx942"} & {*words}
    output = ["-o", words[words.index("-o") + 1]]
    if "-c" not in words:
        return os.execvp("cc", ["cc", *(w for w in words if w.endswith(".o")), "-lOpenCL", *output])
    folder = Path(words[words.index("-c") + 1]).parent
    include = [f"-I{folder.parent / 'harness'}", f"-I{folder}", f"-Wa,-I{folder}"]
    source = Path(__file__).with_name("opencl_with_blas.c")
    return os.execvp("cc", ["cc", *include, "-c", str(source), *output])


def launches(command):
    """Bytes read and written by each of the harness's launches: two for each point."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    sys.stdout.write(done.stdout)
    if done.returncode > 0:
        sys.exit(done.returncode)
    answers = [json.loads(line) for line in done.stdout.splitlines() if "footprint" in line]
    each = [[a["iterations"] * a[f"{way}_footprint"] for way in ("read", "write")] for a in answers]
    return [traffic for counted in each for traffic in ((0, 0), counted)] or [(6400, 3200)] * 2


def write(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("w") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)


def ncu():
    parser = argparse.ArgumentParser()
    parser.add_argument("--csv", action="store_true", required=True)
    fixed = {"page": "raw", "print-units": "base", "cache-control": "none", "clock-control": "none"}
    for name, value in (fixed | {"target-processes": "all"}).items():
        parser.add_argument(f"--{name}", choices=[value], required=True)
    for name in (
        "log-file",
        "metrics",
        "kernel-name",
        "replay-mode",
        "launch-skip",
        "launch-count",
    ):
        parser.add_argument(f"--{name}")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args(words)
    assert given.replay_mode == ("application" if "harness" in given.command[0] else "kernel")
    Path(os.environ.get("STAND_IN_ASKED", os.devnull)).write_text(json.dumps(vars(given)))
    assert "dram__bytes_read.sum" in given.metrics.split(",")
    if denial := os.environ.get("STAND_IN_DENIED"):
        Path(given.log_file).write_text(denial)
        sys.exit(1)
    traffic = launches(given.command)
    if replay := os.environ.get("STAND_IN_REPLAY"):
        return shutil.copy(replay, given.log_file)
    metrics = ["dram__bytes_read.sum", "dram__bytes_write.sum", "lts__t_sector_hit_rate.pct"]
    header = [["ID", "Host Name", "Kernel Name", *metrics], ["", "", "", "byte", "byte", "%"]]
    rows = (
        [n, "h", "perfprint_x", f"{r:,}", f"{w:,}", "25.00"] for n, (r, w) in enumerate(traffic)
    )
    return write(given.log_file, [*header, *rows])


def rocprof():
    if tool == "rocprofv3":
        assert words[words.index("--output-format") + 1] == "csv"
        counters, command = (
            words[1 : words.index("--output-format")],
            words[words.index("--") + 1 :],
        )
        process = words[words.index("-o") + 1].replace("%pid%", str(os.getpid()))
        assert process.isdigit() and "--kernel-trace" in words
        path = Path(words[words.index("-d") + 1], f"host/{process}_counter_collection.csv")
    else:
        counters, path, command = Path(words[1]).read_text().split()[1:], words[3], words[6:]
    assert len(counters) <= 4
    rows = [
        [
            "Dispatch_Id",
            "Kernel_Name",
            "Counter_Name",
            "Counter_Value",
            "Start_Timestamp",
            "End_Timestamp",
        ]
    ]
    for n, (read, written) in enumerate(launches(command)):
        known = {"TCC_EA0_RDREQ_sum": read // 64, "TCC_HIT_sum": 1, "TCC_MISS_sum": 3}
        known |= dict.fromkeys(("TCC_EA0_WRREQ_sum", "TCC_EA0_WRREQ_64B_sum"), written // 64)
        rows += ([n, f"perfprint_{n}", name, known.get(name, 0), 0, 100] for name in counters)
    write(path, rows)


{"nvcc": compile_or_link, "hipcc": compile_or_link, "ncu": ncu}.get(tool, rocprof)()
