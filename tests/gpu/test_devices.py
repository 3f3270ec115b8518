import shutil
from pathlib import Path

import pytest

import extractors
from extractors.base import paths
from extractors.base.errors import HostError
from extractors.kernels.registry import kernels
from extractors.sources.gpu import drivers
from tests.support import perfprint, write_tree

OPENCL = ("sweep", "--device", "opencl")


def test_every_kernel_of_the_opencl_sweep_runs_with_verified_checksums():
    strict = {"CFLAGS": "-Wall -Wextra -Wno-unused-parameter -Werror"}
    small = ("--set", "size=1MiB,8MiB", "--repeats", "1")
    run = perfprint(*OPENCL, *small, "-o", "run", "--json", env=strict).json
    assert {point["kernel"] for point in run["points"]} == kernels("gpu").keys() - {"gemm"}
    assert "OpenCL has no BLAS" in " ".join(run["warnings"])
    judged_by = {"fma": "gflops", "chase": "latency_ns", "launch": "latency_ns"}
    for point in run["points"]:
        feature = judged_by.get(point["kernel"], "throughput_gbps")
        assert point["features"][feature]["value"] > 0
        assert "OpenCL has no counters" in point["missing"]["dram_gbps"]
    if run["host"]["device"]["kind"] == "cpu":
        assert any("device is a CPU" in warning for warning in run["warnings"])
    Path("cpu.yaml").write_text("features: {throughput_gbps: 10}")
    best = perfprint("match", "run", "--against", "cpu.yaml", "--json").json["matches"][0]
    assert "ran on a GPU and the reference on a CPU" in best["warnings"][0]


@pytest.mark.parametrize("kernel", ["stride", "write", "copy", "triad", "chase", "fma", "near"])
def test_device_code_that_skips_work_fails_its_checksum(kernel, tmp_path_factory, monkeypatch):

    sources = tmp_path_factory.getbasetemp() / "broken"
    if not sources.exists():
        code = shutil.copytree(paths.MICROBENCH, sources) / "gpu/kernels.h"
        right, skipping = code.read_text().split("KERNEL(perfprint_gather)")
        for whole, less in (
            ("hop = 0", "hop = 1"),
            ("round = 0", "round = 1"),
            ("load = 0", "load = 1"),
            ("_TILE (i)", "_TILE (i) if (i)"),
        ):
            skipping = skipping.replace(whole, less)
        code.write_text(f"{right}KERNEL(perfprint_gather){skipping}")
    monkeypatch.setattr(paths, "MICROBENCH", sources)
    with pytest.raises(HostError, match="checksum is wrong"):
        extractors.run_sweep(
            kernel=kernel, knobs={} if kernel == "near" else {"size": "1MiB"}, device="opencl"
        )


def test_tune_turns_the_stride_kernels_knobs():
    Path("space.yaml").write_text(
        "kernel: stride\nknobs: {size: [1MiB], block: [64], blocks: [2], work: [0, 2000]}"
    )
    fit = perfprint(
        "tune",
        "--device",
        "opencl",
        "--maximize",
        "throughput_gbps",
        "--space",
        "space.yaml",
        "--evaluations",
        8,
        "--json",
    ).json
    assert (fit["params"]["work"], fit["device"]) == (0, "opencl")


@pytest.mark.parametrize(
    ("arguments", "env", "status", "message"),
    [
        (["--gpu", "99"], {}, 3, "no OpenCL device 99"),
        ([], {"OCL_ICD_VENDORS": "/nowhere"}, 3, "no OpenCL driver"),
        (["--kernel", "read", "--set", "size=8TiB"], {}, 2, "this device has"),
        (["--kernel", "mix"], {}, 2, "a GPU has no mix kernel"),
        (["--kernel", "gemm"], {}, 3, "OpenCL has no BLAS"),
        (["--counters", "pmu"], {}, 3, "OpenCL has no counters"),
    ],
)
def test_refusals(arguments, env, status, message):
    assert message in perfprint(*OPENCL, *arguments, env=env).refusal(status)
    assert not Path("runs").exists()


def test_amd_architectures_come_from_the_driver(tmp_path):
    with pytest.raises(HostError, match="no AMD GPU driver"):
        drivers.hip_architectures(tmp_path)
    nodes = {
        f"sys/class/kfd/kfd/topology/nodes/{n}/properties": f"gfx_target_version {v}"
        for n, v in enumerate((0, 90010, 90402, 110000))
    }
    assert drivers.hip_architectures(write_tree(tmp_path, nodes)) == ["gfx90a", "gfx942", "gfx1100"]
