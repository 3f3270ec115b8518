"""Builds the GPU harness, and describes the device as a host whose last cache is its L2."""

import shutil

from extractors import host as hosts
from extractors import paths
from extractors.caller import argument
from extractors.errors import HostError
from extractors.harness import build as builds
from extractors.harness import drivers
from extractors.harness.process import Harness
from extractors.host import Cache, Device, Host, Processor
from extractors.kernels.points import ON_DEVICE
from extractors.reasons import Reason
from extractors.store.manifest import Build

COMPILERS = {"cuda": "nvcc", "hip": "hipcc"}
_USUAL_PLACES = {"nvcc": "/usr/local/cuda/bin", "ncu": "/usr/local/cuda/bin"}
_ASSUMED_L2 = 32 << 20
_SMALLEST_L2 = 256 << 10  # some OpenCL drivers give the L1's size


def find_tool(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=_USUAL_PLACES.get(name, "/opt/rocm/bin"))


def architectures(api: str, index: int) -> list[str]:
    if api == "cuda":
        return [drivers.cuda_architecture(index)]
    return drivers.hip_architectures() if api == "hip" else []


def build(api: str, targets: list[str]) -> Build:
    folder = paths.MICROBENCH / "gpu"
    cc = builds.find_compiler()
    flags = [
        *builds.FLAGS,
        *builds.user_flags(),
        f"-I{folder}",
        f"-I{paths.MICROBENCH / 'harness'}",
    ]
    own = [folder / "main.c", folder / "points.c", paths.MICROBENCH / "harness/protocol.c"]
    if api == "opencl":
        steps = {source: [*cc, *flags, f"-Wa,-I{folder}"] for source in (*own, folder / "opencl.c")}
        advice = "Install OpenCL's headers and loader (Debian: apt install ocl-icd-opencl-dev)"
        return builds.compile_program(api, steps, cc, ["-lOpenCL"], advice)

    if not (compiler := find_tool(COMPILERS[api])):
        what = f"{argument('device', api)} needs {COMPILERS[api]}"
        raise HostError(Reason("no_compiler", what, "Install it, or put it on the PATH"))
    if api == "cuda":
        command = [compiler, "-O3", *(f"-gencode=arch=compute_{t[3:]},code={t}" for t in targets)]
        language = []
    else:
        command = [compiler, "-O3", *(f"--offload-arch={target}" for target in targets)]
        language = ["-x", "hip"]
    steps = {source: [*cc, *flags, "-fPIC"] for source in own} | {
        folder / "runtime.cu": command + language
    }
    advice = f"Check that this {COMPILERS[api]} supports {', '.join(targets)}"
    return builds.compile_program("-".join([api, *targets]), steps, command, [], advice)


def open_device(api: str, index: int) -> tuple[Host, Build]:
    targets = architectures(api, index)
    built = build(api, targets)
    built.arguments = [str(index)]
    host = hosts.detect()
    with Harness(built.command, [], 0, ON_DEVICE) as harness:
        device = Device(api=api, index=index, architectures=targets, **harness.obtained)
    is_assumed = device.l2_bytes < _SMALLEST_L2
    l2_bytes = _ASSUMED_L2 if is_assumed else device.l2_bytes
    described = {
        "device": device,
        "processor": Processor(name=device.name.strip()),
        "cpus": host.cpus[:1],
        "caches": [
            Cache(
                level=2, holds_data=True, bytes=l2_bytes, ways=16, line=64, cpus=[host.cpus[0].id]
            )
        ],
        "caches_assumed": is_assumed,
        "free_bytes": min(device.free_bytes, host.free_bytes)
        if device.kind == "cpu"
        else device.free_bytes,
        "memory_limited_by": "device",
    }
    return host.model_copy(update=described), built
