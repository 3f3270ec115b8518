"""A point: one kernel with a value for every knob, and where it runs."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import Field

from extractors.base.documents import Stored
from extractors.base.errors import quoted
from extractors.kernels import vectors
from extractors.kernels.model import Code, KernelModel, threads_of
from extractors.kernels.registry import kernels
from extractors.kernels.user import UserKernel
from extractors.model.fingerprint import DeviceKind, Params, Value
from extractors.model.host import Host

PAST_THE_LLC = 4  # times its size, as in STREAM's rule for its arrays
_SMALLEST_DRAM_SIZE = 256 << 20
_SLAB_PADDING = 16 << 10  # for the gaps between a kernel's arrays


class Placement(NamedTuple):
    """Points that agree on these share one process and one arena."""

    threads: int
    pages: str
    node: Value
    cpu_node: Value

    def cpus(self, host: Host) -> list[int]:
        return [cpu.id for cpu in host.cpus if self.cpu_node in ("any", cpu.node)][: self.threads]


ON_DEVICE = Placement(1, "device", "local", "any")


class Point(Stored):
    kernel: str
    params: Params
    label: str = ""
    device: DeviceKind = "cpu"
    automatic: list[str] = []  # knobs that were left to a trial, or to the host's default
    user_kernel: UserKernel | None = Field(None, exclude=True)  # stored once, with the sweep

    @property
    def model(self) -> KernelModel:
        return self.user_kernel or kernels(self.device)[self.kernel]

    @property
    def threads(self) -> int:
        return threads_of(self.params)

    @property
    def placement(self) -> Placement:
        if self.device == "gpu":
            return ON_DEVICE
        params = self.params
        return Placement(self.threads, str(params["pages"]), params["node"], params["cpu_node"])

    @property
    def footprint(self) -> int:
        return self.model.footprint(self.params)

    @property
    def slab_bytes(self) -> int:
        return self.footprint // self.threads + _SLAB_PADDING

    def check_as_stored(self, sound: set[object]) -> None:
        """Raises ValueError for a damaged knob. `sound` holds the values that already passed."""
        for name, knob in self.model.knobs_given(self.params).items():
            if name not in self.params:
                raise ValueError(f"the knob {name} is missing")
            value = self.params[name]
            if (key := (self.kernel, self.params.get("spec"), name, str(value))) not in sound:
                try:
                    if knob.parse(str(value), self.params) != value:
                        raise ValueError(f"{quoted(value)} is not as perfprint writes it")
                except ValueError as error:
                    raise ValueError(f"{name}: {error}") from None
                sound.add(key)

    def with_params(self, params: Params) -> "Point":
        return self.model_copy(update={"params": self.params | params})


def codes_for(points: Iterable[Point]) -> list[Code]:
    """What must be compiled, beside the shipped kernels, before these can run."""
    return list(dict.fromkeys(filter(None, (point.model.code(point.params) for point in points))))


def host_names(host: Host, cpus: list[int], isa: str | None = None) -> dict[str, int]:
    """What a knob's value may refer to."""
    capacities = host.capacities(cpus)
    llc = capacities[max(capacities)]
    wanted = max(PAST_THE_LLC * llc, 2 * sum(capacities.values()), _SMALLEST_DRAM_SIZE)
    room = host.free_bytes // 4
    if host.is_gpu:  # the fastest GPUs read the smallest such set in little more than a launch
        wanted, room = 2 * host.smallest_dram_set(cpus), host.free_bytes // 2
    return {f"L{level}": size for level, size in capacities.items()} | {
        "LLC": llc,
        "DRAM": min(wanted, room >> 20 << 20),
        "FREE": host.free_bytes,
        "CPUS": len(host.cpus),
        "CORES": host.cores,
        "LANES": vectors.named(isa).lanes,
        "REGISTERS": vectors.named(isa).registers,
    }


def by_placement(points: list[Point]) -> dict[Placement, list[int]]:
    groups: dict[Placement, list[int]] = {}
    for index, point in enumerate(points):
        groups.setdefault(point.placement, []).append(index)
    return groups
