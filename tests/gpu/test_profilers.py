"""From the command line to features, through stand-ins for the vendors' tools."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import extractors
from extractors.sources.gpu import drivers, toolkit
from extractors.sources.gpu import vendor_tools as profilers
from tests.support import ROOT, perfprint, values, write_tree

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
    nvml = ROOT / "tests/programs/nvml.c"
    for source, name in ((driver, "libcuda.so.1"), (nvml, "libnvidia-ml.so.1")):
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / name], check=True)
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
    env = stand_ins("nvcc", "ncu") | {"STAND_IN_DENIED": "==ERROR== ERR_NVGPUCTRPERM - no"}
    point = perfprint("sweep", "--device", "cuda", *TRIAD, "--json", env=env).json["points"][0]
    assert "throughput_gbps" in point["features"]
    assert "NVreg_RestrictProfilingToAdminUsers=0" in point["missing"]["dram_gbps"]


def test_no_device_and_a_wrong_number():
    env = stand_ins("nvcc")
    assert "finds no device" in perfprint(
        "sweep", "--device", "cuda", env=env | {"STAND_IN_GPUS": "0"}
    ).refusal(3)
    old = perfprint("sweep", "--device", "cuda", env=env | {"STAND_IN_OLD_DRIVER": "1"})
    assert "supports CUDA 12, and nvcc is of CUDA 13" in old.refusal(3)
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
    # ncu matches the bare name, which the signature that it prints does not end with.
    assert perfprint(*record, "--kernel", "^saxpy$", "--", "true", env=env).json["kernels"] == 1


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
    assert profilers.rocprof_passes("gfx950")[0][-1] == "TCC_EA0_RDREQ_128B_sum"
    assert not [name for name in profilers.ncu_metrics("sm_121") if "dram" in name]
    assert "Instinct" in profilers.find("hip", ["gfx1100"])


def test_ncus_cause_of_failure_is_kept_and_doctor_tries_a_counter():
    said = "==ERROR== An error was reported by the driver:\n==ERROR== Profiling failed because "
    assert "because of X" in profilers.Profiler("ncu", "sm_90").error_in(f"{said}of X.\n")
    env = stand_ins("nvcc", "ncu") | {"STAND_IN_DENIED": f"{said}a driver resource was unavailable"}
    detail = perfprint("doctor", "--json", env=env).json["checks"]["cuda"]["detail"]
    assert "Timing only" in detail and "dcgmi profile --pause" in detail


def test_a_job_is_counted_in_a_window_without_nccl_and_keeps_its_counts_when_it_is_stopped():
    env = stand_ins("ncu") | {"STAND_IN_ASKED": "asked.json"}
    window = ("--kernel", "gemm|All", "--launch-skip", 50, "--launch-count", 2, "--duration", "2s")
    found = perfprint("record", "--device", "cuda", *window, "--json", "sleep", 99, env=env).json
    assert found["kernels"] == 2
    asked = json.loads(Path("asked.json").read_text())
    assert (asked["launch_skip"], asked["launch_count"]) == ("50", "2")
    pattern = re.compile(asked["kernel_name"].removeprefix("regex:"))
    assert pattern.search("sm90_gemm_bf16") and not pattern.search("ncclDevKernel_AllReduce")


@pytest.mark.parametrize("architecture", ["sm_80", "sm_89", "sm_90", "sm_100", "sm_120"])
def test_every_flop_metric_that_is_asked_for_enters_the_sum(architecture, extract_text):
    names = profilers.ncu_flop_metrics(architecture)
    rows = [
        ["ID", "Host Name", "Kernel Name", "gpu__time_duration.sum", *names],
        ["", "", "", "ns", *["inst"] * len(names)],
        ["0", "h", "k", "1", *["1"] * len(names)],
    ]
    found = extract_text("".join(",".join(row) + "\n" for row in rows))
    # A multiply-add is two operations, and a half or packed instruction works on two numbers.
    each = [(1 + ("fma" in name)) * (1 + bool(re.search("op_h|2_pred", name))) for name in names]
    assert (found.features["gflops"].value, found.warnings) == (pytest.approx(sum(each)), [])


def test_mi350s_reads_are_sized_and_times_may_come_from_the_kernel_trace():
    def extract(**counts):
        rows = (f"7,1,k,TCC_EA0_{name}_sum,{count}" for name, count in counts.items())
        files = {
            "9_counter_collection.csv": "\n".join(
                ["Correlation_Id,Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value", *rows]
            ).replace("EA0_BUBBLE", "BUBBLE"),
            "9_kernel_trace.csv": "Kernel_Name,Correlation_Id,BeginNs,EndNs\nk,7,5,15",
            "9_agent_info.csv": "Name\ngfx950",
        }
        write_tree(Path(), files)
        return extractors.extract("9_counter_collection.csv").features["dram_read_gbps"]

    assert extract(RDREQ=10, RDREQ_32B=0, BUBBLE=0).flag == "suspect"
    whole = extract(RDREQ=10, BUBBLE=0, RDREQ_32B=1, RDREQ_64B=2, RDREQ_128B=7)
    assert (whole.value, whole.flag) == (pytest.approx((32 + 128 + 7 * 128) / 10), "")


def test_matrix_products_are_filled_and_checked_in_every_type(monkeypatch):
    monkeypatch.setenv("PATH", stand_ins("hipcc")["PATH"])
    monkeypatch.setattr(drivers, "hip_architectures", lambda: ["gfx942"])
    monkeypatch.setattr(toolkit, "blas_library", lambda _: Path("stand-in"))
    gemm = ("sweep", "--device", "hip", "--kernel", "gemm", "--set", "n=64", "--repeats", 1)
    found = perfprint(*gemm, "--set", "precision=bf16,fp16,fp8,tf32,fp64", "--json").json
    kinds = ("bf16", "fp16", "fp8", "tf32", "fp64_matrix")
    assert found["features"].keys() >= {f"{kind}_peak_gflops" for kind in kinds}
    monkeypatch.setenv("STAND_IN_SKIPS_WORK", "1")
    assert "checksum is wrong" in perfprint(*gemm).err


def test_nvml_is_asked_for_clock_power_reasons_and_processes():
    script = (
        "from types import SimpleNamespace as Device; from extractors.sources.gpu import telemetry;"
        "print(*telemetry.reader(Device(api='cuda', pci_address='0000:0c:00.0'))())"
    )
    env = os.environ | stand_ins() | {"STAND_IN_REASONS": "64", "STAND_IN_PROCESSES": "3"}
    said = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert said.split() == ["1.755", "412.0", "True", "False", "2"]
