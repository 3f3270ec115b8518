"""Which GPUs are here, asked of the driver before anything is compiled."""

import ctypes
import re
from pathlib import Path
from typing import NamedTuple

from extractors.base.caller import argument
from extractors.base.errors import HostError, InputError
from extractors.base.files import system_text
from extractors.base.reasons import Reason
from extractors.model.host import ROOT

_KFD_NODES = "sys/class/kfd/kfd/topology/nodes"
_CUDA_NO_DEVICE = 100
_CUDA_MAJOR, _CUDA_MINOR = 75, 76


def _no_gpu(what: str, remedy: str) -> HostError:
    return HostError(Reason("no_gpu", what, remedy))


def _cuda_driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        remedy = "Install it, or start the container with --gpus all"
        raise _no_gpu("There is no NVIDIA driver (libcuda.so.1)", remedy) from None


def check_cuda_driver(compiler_version: str) -> None:
    """Refuses a driver that is of an older major version than the toolkit."""
    version, toolkit = ctypes.c_int(), re.search(r"release (\d+)\.\d+", compiler_version)
    _cuda_driver().cuDriverGetVersion(ctypes.byref(version))
    if toolkit and 0 < (major := version.value // 1000) < int(toolkit[1]):
        what = f"The NVIDIA driver supports CUDA {major}, and nvcc is of CUDA {toolkit[1]}"
        remedy = f"Upgrade the driver, or put the nvcc of CUDA {major} first on the PATH"
        raise HostError(Reason("old_driver", what, remedy))


def cuda_architecture(index: int) -> str:
    """The GPU's architecture, as in sm_90. The driver applies CUDA_VISIBLE_DEVICES."""
    driver = _cuda_driver()
    visible = f"Check {argument('gpu')} and CUDA_VISIBLE_DEVICES"
    count, device, major, minor = (ctypes.c_int() for _ in range(4))
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status == _CUDA_NO_DEVICE or not (status or count.value):
        raise _no_gpu("The NVIDIA driver finds no device", visible)
    if not status and index >= count.value:
        raise InputError(f"There is no GPU {index}: {count.value} are visible. {visible}.")
    status = (
        status
        or driver.cuDeviceGet(ctypes.byref(device), index)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _CUDA_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _CUDA_MINOR, device)
    )
    if status:
        raise _no_gpu(f"The NVIDIA driver failed with status {status}", "See what nvidia-smi says")
    return f"sm_{major.value}{minor.value}"


def hip_architectures(root: Path = ROOT) -> list[str]:
    """Every AMD GPU's architecture, as in gfx90a. The runtime applies HIP_VISIBLE_DEVICES."""
    nodes = root / _KFD_NODES
    if not nodes.is_dir():
        raise _no_gpu(
            "There is no AMD GPU driver (amdgpu with KFD)",
            "Install ROCm, or start the container with --device /dev/kfd --device /dev/dri",
        )
    versions = filter(
        None, (_properties(node).get("gfx_target_version") for node in _numbered_folders(nodes))
    )
    names = [f"gfx{n // 10_000}{n // 100 % 100:x}{n % 100:x}" for n in versions]
    if not names:
        raise _no_gpu("The AMD driver finds no GPU", "Check that this user may use /dev/kfd")
    return list(dict.fromkeys(names))


class AmdTopology(NamedTuple):
    gpu_id: int = 0
    dies: int = 1  # XCDs
    l3_bytes: int = 0  # the Infinity Cache


def amd_topology(pci_address: str, root: Path = ROOT) -> AmdTopology:
    """What HIP does not say. The partitions of one GPU differ only in their PCI function."""
    domain, bus, slot = (int(part, 16) for part in re.split("[:.]", pci_address)[:3])
    for node in _numbered_folders(root / _KFD_NODES):
        properties = _properties(node)
        place = properties.get("domain", 0), properties.get("location_id", 0) >> 3
        if properties.get("gfx_target_version") and place == (domain, bus << 5 | slot):
            caches = map(_properties, _numbered_folders(node / "caches"))
            kib = max(
                (cache.get("size", 0) for cache in caches if cache.get("level") == 3), default=0
            )
            gpu_id = int(system_text(node / "gpu_id") or 0)
            return AmdTopology(gpu_id, properties.get("num_xcc") or 1, kib << 10)
    return AmdTopology()


def _numbered_folders(folder: Path) -> list[Path]:
    return sorted(folder.glob("*"), key=lambda path: (len(path.name), path.name))


def _properties(folder: Path) -> dict[str, int]:
    lines = re.findall(r"^(\w+) (\d+)$", system_text(folder / "properties"), re.M)
    return {name: int(number) for name, number in lines}
