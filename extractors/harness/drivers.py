"""Which GPUs are here, asked of the driver before anything is compiled."""

import ctypes
import re
from pathlib import Path

from extractors.caller import argument
from extractors.errors import HostError, InputError
from extractors.files import system_text
from extractors.host import ROOT
from extractors.reasons import Reason

_CUDA_NO_DEVICE = 100
_CUDA_MAJOR, _CUDA_MINOR = 75, 76


def _no_gpu(what: str, remedy: str) -> HostError:
    return HostError(Reason("no_gpu", what, remedy))


def cuda_architecture(index: int) -> str:
    """As in sm_90. The driver applies CUDA_VISIBLE_DEVICES."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise _no_gpu(
            "There is no NVIDIA driver (libcuda.so.1)",
            "Install it, or start the container with --gpus all",
        ) from None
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
    """Those of every AMD GPU, as in gfx90a. The runtime then applies HIP_VISIBLE_DEVICES."""
    nodes = root / "sys/class/kfd/kfd/topology/nodes"
    if not nodes.is_dir():
        raise _no_gpu(
            "There is no AMD GPU driver (amdgpu with KFD)",
            "Install ROCm, or start the container with --device /dev/kfd --device /dev/dri",
        )
    texts = (system_text(path) for path in sorted(nodes.glob("*/properties")))
    versions = (
        int(n) for text in texts for n in re.findall(r"gfx_target_version ([1-9]\d*)", text)
    )
    found = [f"gfx{n // 10_000}{n // 100 % 100:x}{n % 100:x}" for n in versions]
    if not found:
        raise _no_gpu("The AMD driver finds no GPU", "Check that this user may use /dev/kfd")
    return list(dict.fromkeys(found))
