"""A GPU's clock, power, throttling and other users, read between the slices of a sweep."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from extractors.base.files import system_text
from extractors.model.host import ROOT, Device
from extractors.sources.gpu import drivers

# NVML's reasons for a lower clock.
_POWER_CAP = 0x4
_SLOWDOWNS = 0x8 | 0x20 | 0x40 | 0x80  # for heat, or a failing power supply
_SM_CLOCK = 1
_MOST_PROCESSES, _PROCESS_BYTES = 256, 24


class GpuState(NamedTuple):
    """None is what the driver does not tell."""

    ghz: float | None = None
    watts: float | None = None
    throttled: bool | None = None
    power_capped: bool | None = None
    other_processes: int | None = None


def reader(device: Device | None, root: Path = ROOT) -> Callable[[], GpuState]:
    """A function that reads the GPU's state. It takes the harness to be one of the GPU's users."""
    if not (device and device.pci_address):
        return GpuState
    if device.api == "hip":
        gpu_id = drivers.amd_topology(device.pci_address, root).gpu_id
        return partial(_from_sysfs, device.pci_address, gpu_id, root)
    with suppress(OSError, AttributeError):
        nvml, handle = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
        address = device.pci_address.encode()
        get_handle = nvml.nvmlDeviceGetHandleByPciBusId_v2
        if not (nvml.nvmlInit_v2() or get_handle(address, ctypes.byref(handle))):
            return partial(_from_nvml, nvml, handle)
    return GpuState


def _from_nvml(nvml: ctypes.CDLL, handle: ctypes.c_void_p) -> GpuState:
    def ask(
        question: str, before: tuple[int, ...] = (), after: tuple[object, ...] = ()
    ) -> int | None:
        answer = ctypes.c_uint64(_MOST_PROCESSES if after else 0)
        function = getattr(nvml, f"nvmlDeviceGet{question}", None)
        failed = not function or function(handle, *before, ctypes.byref(answer), *after)
        return None if failed else answer.value

    mhz, milliwatts = ask("ClockInfo", (_SM_CLOCK,)), ask("PowerUsage")
    if (reasons := ask("CurrentClocksEventReasons")) is None:
        reasons = ask("CurrentClocksThrottleReasons")  # its older name
    room = ctypes.create_string_buffer(_MOST_PROCESSES * _PROCESS_BYTES)
    processes = ask("ComputeRunningProcesses_v3", after=(room,))
    return GpuState(
        mhz and mhz / 1e3,
        milliwatts and milliwatts / 1e3,
        None if reasons is None else bool(reasons & _SLOWDOWNS),
        None if reasons is None else bool(reasons & _POWER_CAP),
        None if processes is None else max(0, processes - 1),
    )


def _from_sysfs(pci_address: str, gpu_id: int, root: Path) -> GpuState:
    def numbers(pattern: str) -> list[int]:
        texts = map(system_text, sorted(root.glob(pattern)))
        return [int(text) for text in texts if text.isdigit()]

    sensors = f"sys/bus/pci/devices/{pci_address}/hwmon/*"
    hertz = numbers(f"{sensors}/freq1_input")
    microwatts = numbers(f"{sensors}/power1_input") or numbers(f"{sensors}/power1_average")
    memory_held = numbers(f"sys/class/kfd/kfd/proc/*/vram_{gpu_id}")
    return GpuState(
        ghz=hertz[0] / 1e9 if hertz else None,
        watts=microwatts[0] / 1e6 if microwatts else None,
        other_processes=max(0, sum(map(bool, memory_held)) - 1) if memory_held else None,
    )
