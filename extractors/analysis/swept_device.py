"""What a sweep says of a GPU beside its caches: its other ceilings, and warnings."""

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
    """The highest figure of each kind: matrix units, on-chip memories, links and launches."""
    highest: dict[str, Feature] = {}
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
        feature = point.features.get(figure)
        if feature and (name not in highest or feature.value > highest[name].value):
            highest[name] = feature.model_copy(update={"definition": point.name})
    return highest


def hold_to_the_bus(point: Point, measured: Fingerprint, host: Host) -> None:
    """Adds `dram_utilization`, of the memory bus as DCGM has it, or flags a speed above the bus."""
    assert host.device
    speed, counted = (measured.features.get(name) for name in ("throughput_gbps", "dram_gbps"))
    is_dense = point.model.arrays or point.model.step_bytes(point.params) == _ACCESS_BYTES
    is_in_dram = is_dense and point.footprint >= host.smallest_dram_set([host.cpus[0].id])
    if speed and is_in_dram and hierarchy.exceeds_the_bus(speed.value, host):
        speed.flag, speed.note = "suspect", _PAST_THE_BUS
        return
    # AMD's counters see the traffic before the Infinity Cache.
    counted = counted if is_in_dram or host.last_level == 2 else None
    traffic, peak = counted or (speed if is_in_dram else None), host.device.bus_gbps
    if traffic and peak and traffic.value <= peak and "dram_utilization" in measured.missing:
        del measured.missing["dram_utilization"]
        measured.features["dram_utilization"] = Feature(
            value=traffic.value / peak,
            source="counted" if counted else "estimated",
            definition=f"{'dram' if counted else 'throughput'}_gbps / {peak:.0f} GB/s, the bus's",
        )


def warnings(host: Host, levels: Hierarchy) -> list[str]:
    assert host.device
    device, texts = host.device, []
    if device.kind == "cpu":
        texts.append(f"The {device.api} device is a CPU, so these are not the figures of a GPU.")
    if device.is_a_slice:
        texts.append("This is a MIG slice, with only a part of the GPU's units, cache and memory.")
    if host.is_gpu and host.caches_assumed:
        texts.append(f"{device.api} does not give this GPU's L2 size, so there are no L2 figures.")
    if refused := levels.refused:
        texts.append(
            f"There is no {DRAM} peak: {refused.point.label} ran at {refused.fast_gbps:.0f} GB/s, "
            f"and the memory bus carries {device.bus_gbps:.0f}. A cache must be larger than the "
            "driver says. Sweep larger sizes."
        )
    if host.is_gpu and host.free_bytes // 2 < (least := host.smallest_dram_set([host.cpus[0].id])):
        texts.append(
            f"Only {format_size(host.free_bytes)} of the GPU's memory is free, and {DRAM} figures "
            f"need {format_size(2 * least)}. End its other programs."
        )
    return texts
