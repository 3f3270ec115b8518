"""What the vendors' compilers make of the device code."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from extractors.base import paths
from extractors.sources.gpu import toolkit
from tests.support import ROOT, needs_module

SOURCES = paths.MICROBENCH / "gpu"
STREAMS = ("gather", "copy", "triad")


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90", "sm_100"])
def test_cuda_has_vector_loads_and_no_division(architecture):
    if not (nvcc := toolkit.find_tool("nvcc")):
        pytest.skip("needs nvcc, from a GPU's toolkit")
    if architecture == "sm_90":
        assert toolkit.build("cuda", [architecture]).binary.stat().st_size
    flags = ["-O3", "-Werror=all-warnings", f"-arch={architecture}", "--cubin", "--keep"]
    subprocess.run([nvcc, *flags, SOURCES / "runtime.cu"], check=True)
    entries = Path("runtime.ptx").read_text().split(".entry")[1:]
    timed = {m[1]: each for each in entries if (m := re.match(r" *_Z\d+perfprint_(\w+?)P5", each))}
    for name in (*STREAMS, "l1"):
        assert len(re.findall(r"ld\.global(\.nc)?\.v4", timed[name])) >= 4
    assert timed["shared"].count("ld.shared.v4") >= 8
    assert timed["write"].count("st.global.v4") >= 4
    assert timed["fma"].count("fma.rn.f32") >= 256 <= timed["fma64"].count("fma.rn.f64")
    assert [name for name, code in timed.items() if re.search(r"\b(div|rem)\.", code)] == []


@pytest.mark.parametrize("architecture", ["gfx942", "gfx950"])
def test_hip_has_vector_loads_even_in_the_chase_and_no_division(architecture):
    needs_module("ziglang")
    headers = (
        ROOT / "tests/programs/hip_builtins.h",
        SOURCES / "constants.h",
        SOURCES / "dialect.h",
    )
    command = [sys.executable, "-m", "ziglang", "clang", "-x", "hip", "--cuda-device-only", "-O3"]
    command += [f"--offload-arch={architecture}", "-nogpuinc", "-nogpulib", "-Werror", "-S", "-o-"]
    command += [f"--include={each}" for each in headers]
    text = subprocess.check_output([*command, SOURCES / "kernels.h"], text=True)
    timed = dict(re.findall(r"^perfprint_(\w+):(.*?)\.Lfunc_end", text, re.M | re.S))
    for name in (*STREAMS, "l1"):
        assert timed[name].count("global_load_dwordx4") >= 4
    loop = timed["chase"].partition("Loop Header")[2].partition("s_cbranch")[0]
    assert "global_load_dword" in loop and "s_load" not in loop
    # AMD divides integers by way of a reciprocal in floating point.
    assert [name for name, code in timed.items() if "v_rcp" in code] == []
