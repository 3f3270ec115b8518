"""A device as a host: its caches, the limit of its memory, and the kernels that it cannot run."""

from pathlib import Path

from pydantic import BaseModel

from extractors.model.host import ROOT, Cache, Device, Host, Processor
from extractors.sources.gpu import drivers

_ASSUMED_L2 = 32 << 20  # a guess, of the order of a data-centre GPU's
_SMALLEST_L2 = 256 << 10  # some OpenCL drivers give the L1's size
_WITH_HBM3 = ("gfx94", "gfx95")
_INFINITY_CACHE = 256 << 20  # of all of those, though an older Linux does not list it


class DeviceReport(BaseModel):
    """What the harness says of a device, and how that was opened."""

    api: str
    index: int
    name: str
    kind: str
    architecture: str = ""
    pci_address: str = ""
    units: int
    l2_bytes: int
    free_bytes: int
    memory_khz: int = 0
    bus_bits: int = 0
    has_doubles: bool = True
    has_peer: bool = False


def as_host(report: DeviceReport, machine: Host, has_blas: bool = False, root: Path = ROOT) -> Host:
    # On NVIDIA, OpenCL gives the sum of the L1s; on AMD, it says nothing of the Infinity Cache.
    is_assumed = report.l2_bytes < _SMALLEST_L2 or (report.api, report.kind) == ("opencl", "gpu")
    sizes = {2: _ASSUMED_L2 if is_assumed else report.l2_bytes}
    is_amd = report.api == "hip" and report.pci_address
    topology = drivers.amd_topology(report.pci_address, root) if is_amd else drivers.AmdTopology()
    if l3 := topology.l3_bytes or _INFINITY_CACHE * report.architecture.startswith(_WITH_HBM3):
        sizes[3] = l3
    device = Device(
        **report.model_dump(include=Device.model_fields.keys() & DeviceReport.model_fields),
        architectures=[report.architecture] if report.architecture else [],
        l2_count=topology.dies,
        lacks=_lacks(report, has_blas),
    )
    device.bus_gbps = None if device.is_a_slice else _bus_gbps(report)
    free = min(report.free_bytes, machine.free_bytes) if report.kind == "cpu" else report.free_bytes
    first = machine.cpus[0]
    described = {
        "device": device,
        "processor": Processor(name=device.name.strip()),
        "cpus": [first],
        "caches": [
            Cache(level=level, holds_data=True, bytes=size, ways=16, line=64, cpus=[first.id])
            for level, size in sizes.items()
        ],
        "caches_assumed": is_assumed,
        "free_bytes": max(0, free - 2 * sizes[max(sizes)]),  # the harness evicts with so much
        "memory_limited_by": "device",
    }
    return machine.model_copy(update=described)


def _bus_gbps(report: DeviceReport) -> float | None:
    """The memory's peak. Unknown on Radeons, where the clock's ratio to the data rate varies."""
    if report.architecture.startswith(_WITH_HBM3):
        transfers = 4
    elif report.architecture.startswith(("sm_", "gfx90")):
        transfers = 2
    else:
        return None
    return transfers * report.memory_khz * report.bus_bits / 8 / 1e6 or None


def _lacks(report: DeviceReport, has_blas: bool) -> dict[str, str]:
    """The kernels and variants that the device cannot run, with the reasons."""
    lacks = {}
    if not report.has_doubles:
        lacks["fma fp64"] = "the device has no FP64"
    if not report.has_peer:
        lacks["transfer peer"] = "no other visible GPU is its peer"
    if not has_blas:
        library = {"cuda": "cuBLAS", "hip": "hipBLASLt"}.get(report.api)
        why = f"{library} is not installed with the compiler" if library else "OpenCL has no BLAS"
        return lacks | {"gemm": why}
    lacking = {"fp64", "tf32", "bf16", "fp16", "fp8"} - _matrix_types(report.architecture)
    return lacks | {f"gemm {kind}": "the GPU has no matrix unit for that" for kind in lacking}


def _matrix_types(architecture: str) -> set[str]:
    if architecture.startswith("sm_"):
        since = {"fp64": 0, "fp16": 0, "tf32": 80, "bf16": 80, "fp8": 89}
        return {name for name, first in since.items() if int(architecture[3:]) >= first}
    if architecture.startswith(_WITH_HBM3):  # MI350 only emulates TF32
        return {"fp64", "bf16", "fp16", "fp8", *["tf32"] * architecture.startswith("gfx94")}
    return {"bf16", "fp16"}
