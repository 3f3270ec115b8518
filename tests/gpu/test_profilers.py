"""From the command line to features, through stand-ins for the vendors' tools."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from extractors.harness import drivers
from extractors.sources import vendor_tools as profilers
from tests.support import ROOT, perfprint, values

TRIAD = (
    "--kernel",
    "triad,read",
    "--set",
    "size=3MiB",
    "--set",
    "block=64",
    "--set",
    "blocks=2",
    "--repeats",
    "1",
)


def stand_ins(*tools):
    folder = Path("bin").absolute()
    folder.mkdir()
    for tool in tools:
        words = shlex.join([sys.executable, str(ROOT / "tests/programs/vendor_tool.py"), tool])
        (folder / tool).write_text(f'#!/bin/sh\nexec {words} "$@"')
        (folder / tool).chmod(0o755)
    driver = ROOT / "tests/programs/cuda_driver.c"
    subprocess.run(["cc", "-shared", "-fPIC", driver, "-o", folder / "libcuda.so.1"], check=True)
    return {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": str(folder),
        "STAND_IN_GPUS": "1",
    }


def check_counted(points):
    triad, read = (values(point["features"]) for point in points)
    assert triad["dram_gbps"] == pytest.approx(triad["throughput_gbps"])
    assert (triad["dram_read_fraction"], read["dram_read_fraction"]) == pytest.approx((2 / 3, 1))
    assert triad["llc_miss_ratio"] == pytest.approx(0.75)
    assert points[0]["features"]["dram_gbps"]["source"] == "counted"


def test_ncu_counts_are_joined_to_the_points():
    check_counted(
        perfprint("sweep", "--device", "cuda", *TRIAD, "--json", env=stand_ins("nvcc", "ncu")).json[
            "points"
        ]
    )


def test_a_denied_profiler_leaves_the_timings_and_gives_the_remedy():
    env = stand_ins("nvcc", "ncu") | {"STAND_IN_DENIED": "1"}
    point = perfprint("sweep", "--device", "cuda", *TRIAD, "--json", env=env).json["points"][0]
    assert "throughput_gbps" in point["features"]
    assert "NVreg_RestrictProfilingToAdminUsers=0" in point["missing"]["dram_gbps"]


def test_no_device_and_a_wrong_number():
    env = stand_ins("nvcc")
    assert "finds no device" in perfprint(
        "sweep", "--device", "cuda", env=env | {"STAND_IN_GPUS": "0"}
    ).refusal(3)
    assert "no GPU 2" in perfprint("sweep", "--device", "cuda", "--gpu", 2, env=env).refusal()


def test_record_replays_a_real_ncu_recording(recordings):
    env = stand_ins("ncu") | {"STAND_IN_REPLAY": str(recordings / "ncu/rtx5070-saxpy.csv")}
    record = ("record", "--device", "cuda", "--json")
    found = perfprint(*record, "-o", "run", "--", "sh", "-c", "echo run >> runs.txt", env=env).json
    assert values(found["features"])["dram_gbps"] == pytest.approx(
        134_221_568 / 292_928 + 43_631_104 / 292_928
    )
    assert (found["device"], found["kernels"], Path("runs.txt").read_text()) == ("gpu", 1, "run\n")
    assert "saxpy" in next(
        iter(perfprint("extract", "run", "--by", "kernel", "--json").json["parts"])
    )
    assert "no matching kernel" in perfprint(
        *record, "--kernel", "gemm", "--", "true", env=env
    ).refusal(3)


@pytest.mark.parametrize("tool", ["rocprofv3", "rocprof"])
def test_amd_passes_are_joined(tool, monkeypatch):
    monkeypatch.setenv("PATH", stand_ins("hipcc", tool)["PATH"])
    monkeypatch.setattr(drivers, "hip_architectures", lambda: ["gfx942"])

    def run(*words):
        return perfprint(*words).json

    check_counted(run("sweep", "--device", "hip", *TRIAD, "--json")["points"])
    once = run("record", "--device", "hip", "--json", "--", "true")
    assert (values(once["features"]), len(once["parts"])) == ({"dram_read_gbps": 64}, 2)
    assert "--extra-pass" in once["missing"]["llc_miss_ratio"]
    whole = run(
        "record", "--device", "hip", "--extra-pass", "l2", "--kernel", "_1", "--json", "--", "true"
    )
    assert (values(whole["features"])["dram_gbps"], whole["kernels"]) == (pytest.approx(96), 1)


def test_metric_names_follow_the_chip():
    assert "dram__bytes_op_read.sum" in profilers.ncu_metrics("sm_120")
    assert "dram__bytes_read.sum" in profilers.ncu_metrics("sm_100")
    assert [len(counters) for counters in profilers.rocprof_passes("gfx90a")] == [4, 2]
