"""What a sweep says of a GPU beside its caches: its other ceilings, and what to doubt."""

from extractors.analysis import hierarchy
from extractors.analysis.hierarchy import DRAM, Hierarchy
from extractors.base.units import format_size
from extractors.kernels.points import Point
from extractors.kernels.registry import model_of
from extractors.model import catalog
from extractors.model.fingerprint import Feature, Fingerprint
from extractors.model.host import Host

_ACCESS_BYTES = 16
_LINKS = {"device": "h2d", "host": "d2h", "peer": "peer"}
_PAST_THE_BUS = "it is more than the memory bus can carry, so a cache served part of it"


def ceilings(points: list[Fingerprint]) -> dict[str, Feature]:
    found: dict[str, Feature] = {}
    for point in points:
        match model_of(point).role:
            case "matrix_flops":
                name, figure = catalog.matrix_peak(str(point.params["precision"])), "gflops"
            case "near_memory":
                name, figure = f"{point.params['memory']}_peak_gbps", "throughput_gbps"
            case "link":
                name, figure = f"{_LINKS[str(point.params['to'])]}_peak_gbps", "throughput_gbps"
            case "launch":
                name, figure = "launch_latency_ns", "latency_ns"
            case _:
                continue
        own = point.features.get(figure)
        if own and (name not in found or own.value > found[name].value):
            found[name] = own.model_copy(update={"definition": point.name})
    return found


def hold_to_the_bus(point: Point, found: Fingerprint, host: Host) -> None:
    """Gives `dram_utilization` as DCGM means it. DCGM also locks the profiler out."""
    assert host.device
    speed, counted = (found.features.get(name) for name in ("throughput_gbps", "dram_gbps"))
    is_dense = point.model.arrays or point.model.step_bytes(point.params) == _ACCESS_BYTES
    is_in_dram = is_dense and point.footprint >= host.smallest_dram_set([host.cpus[0].id])
    if speed and is_in_dram and hierarchy.exceeds_the_bus(speed.value, host):
        speed.flag, speed.note = "suspect", _PAST_THE_BUS
        return
    # AMD's counters see the traffic before the Infinity Cache.
    counted = counted if is_in_dram or host.last_level == 2 else None
    traffic, peak = counted or (speed if is_in_dram else None), host.device.bus_gbps
    if traffic and peak and traffic.value <= peak and "dram_utilization" in found.missing:
        del found.missing["dram_utilization"]
        found.features["dram_utilization"] = Feature(
            value=traffic.value / peak,
            source="counted" if counted else "estimated",
            definition=f"{'dram' if counted else 'throughput'}_gbps / {peak:.0f} GB/s, the bus's",
        )


def warnings(host: Host, levels: Hierarchy) -> list[str]:
    assert host.device
    device, found = host.device, []
    if device.kind == "cpu":
        found.append(f"The {device.api} device is a CPU, so these are not the figures of a GPU.")
    if device.is_a_slice:
        found.append("This is a MIG slice, with only a part of the GPU's units, cache and memory.")
    if host.is_gpu and host.caches_assumed:
        found.append(f"{device.api} does not give this GPU's L2 size, so there are no L2 figures.")
    if refused := levels.refused:
        found.append(
            f"There is no {DRAM} peak: {refused.point.label} ran at {refused.fast_gbps:.0f} GB/s, "
            f"and the memory bus carries {device.bus_gbps:.0f}. A cache must be larger than the "
            "driver says. Sweep larger sizes."
        )
    if host.is_gpu and host.free_bytes // 2 < (least := host.smallest_dram_set([host.cpus[0].id])):
        found.append(
            f"Only {format_size(host.free_bytes)} of the GPU's memory is free, and {DRAM} figures "
            f"need {format_size(2 * least)}. End its other programs."
        )
    return found
