"""Builds the GPU harness, and opens the device with it."""

import json
import shutil
from pathlib import Path

from extractors.base import paths
from extractors.base.caller import argument
from extractors.base.errors import HostError
from extractors.base.reasons import Reason
from extractors.kernels.points import ON_DEVICE
from extractors.model import host as hosts
from extractors.model.host import Host
from extractors.sources.gpu import devices, drivers
from extractors.sources.harness import build as builds
from extractors.sources.harness.process import Harness
from extractors.store.manifest import Build

COMPILERS = {"cuda": "nvcc", "hip": "hipcc"}
_USUAL_PLACES = {"nvcc": "/usr/local/cuda/bin", "ncu": "/usr/local/cuda/bin"}
_BLAS = {"cuda": ("cublasLt.h", "cublasLt"), "hip": ("hipblaslt/hipblaslt.h", "hipblaslt")}


def _usual_place(tool: str) -> str:
    return _USUAL_PLACES.get(tool, "/opt/rocm/bin")


def find_tool(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=_usual_place(name))


def architectures(api: str, index: int) -> list[str]:
    if api == "cuda":
        return [drivers.cuda_architecture(index)]
    return drivers.hip_architectures() if api == "hip" else []


def blas_library(api: str) -> Path | None:
    """The vendor's BLAS, if it and its header are in the compiler's toolkit."""
    if not (compiler := api in _BLAS and find_tool(COMPILERS[api])):
        return None
    header, name = _BLAS[api]
    # nvcc on the PATH may be a script that runs the real one.
    toolkits = (Path(compiler).resolve().parent.parent, Path(_usual_place(COMPILERS[api])).parent)
    for root in (
        folder for toolkit in toolkits for folder in (toolkit, *toolkit.glob("targets/*"))
    ):
        libraries = [*root.glob(f"lib*/lib{name}.so"), *root.glob(f"lib/*-gnu/lib{name}.so")]
        if libraries and (root / "include" / header).exists():
            return libraries[0]
    return None


def build(api: str, targets: list[str]) -> Build:
    folder = paths.MICROBENCH / "gpu"
    cc = builds.find_compiler()
    includes = [f"-I{folder}", f"-I{paths.MICROBENCH / 'harness'}"]
    flags = [*builds.FLAGS, *builds.user_flags(), *includes]
    sources = [folder / f"{name}.c" for name in ("main", "points", "streams", "ceilings")]
    sources.append(paths.MICROBENCH / "harness/protocol.c")
    if api == "opencl":
        sources.append(folder / "opencl.c")
        steps = {source: [*cc, *flags, f"-Wa,-I{folder}"] for source in sources}
        advice = "Install OpenCL's headers and loader (Debian: apt install ocl-icd-opencl-dev)"
        return builds.compile_program(api, steps, cc, ["-lOpenCL"], advice)

    if not (compiler := find_tool(COMPILERS[api])):
        what = f"{argument('device', api)} needs {COMPILERS[api]}"
        raise HostError(Reason("no_compiler", what, "Install it, or put it on the PATH"))
    if api == "cuda":
        command = [compiler, "-O3", *(f"-gencode=arch=compute_{t[3:]},code={t}" for t in targets)]
        language: list[str] = []
    else:
        command = [compiler, "-O3", *(f"--offload-arch={target}" for target in targets)]
        language = ["-x", "hip"]
    if library := blas_library(api):
        language.append(f"-DBLAS_LIBRARY={json.dumps(str(library))}")
    steps = {source: [*cc, *flags, "-fPIC"] for source in sources}
    steps[folder / "runtime.cu"] = command + language
    advice = f"Check that this {COMPILERS[api]} supports {', '.join(targets)}"
    return builds.compile_program("-".join([api, *targets]), steps, command, ["-ldl"], advice)


def open_device(api: str, index: int) -> tuple[Host, Build]:
    targets = architectures(api, index)
    built = build(api, targets)
    if api == "cuda":
        drivers.check_cuda_driver(built.compiler)
    with Harness([*built.command, str(index), "0"], [], 0, ON_DEVICE) as harness:
        report = devices.DeviceReport(api=api, index=index, **harness.obtained)
    report.architecture = report.architecture or "".join(targets[:1])
    host = devices.as_host(report, hosts.detect(), has_blas=bool(blas_library(api)))
    built.arguments = [str(index), str(host.caches[-1].bytes)]
    return host, built
