"""A costed program as a fingerprint, and as the command's JSON."""

from typing import Any

from extractors.base import documents
from extractors.graph.costs import ASSUMPTION, Cost, Costing
from extractors.graph.explorer import node_id
from extractors.graph.program import Tensor
from extractors.model.conditions import Conditions
from extractors.model.fingerprint import Feature, Fingerprint, with_busy_cpus

_NEEDS_A_RUN = "a graph does not give it. Record the running service"


def fingerprint(costing: Costing) -> Fingerprint:
    """Rates are those of a device that runs every operation at its floor."""
    ceilings, seconds = costing.ceilings, costing.seconds
    read = sum(cost.runs * cost.dram_read for cost in costing.costs)
    written = sum(cost.runs * cost.dram_written for cost in costing.costs)
    rates = {
        "gflops": (costing.flops, "FLOPs"),
        "throughput_gbps": (costing.bytes, "bytes of operands and results"),
        "dram_gbps": (read + written, "bytes that no cache can keep"),
        "dram_read_gbps": (read, "bytes read that no cache can keep"),
        "dram_write_gbps": (written, "bytes written that no cache can keep"),
    }
    values = {
        name: (amount / seconds / 1e9, f"{what} / the sum of time floors")
        for name, (amount, what) in rates.items()
        if seconds
    }
    missing = dict.fromkeys(rates.keys() - values, "no operation was costed")
    if read + written:
        gbps, peak = values["dram_gbps"][0], ceilings.levels[-1].gbps
        fraction = read / (read + written)
        values["dram_read_fraction"] = fraction, "reads / bytes that no cache can keep"
        values["dram_utilization"] = min(1, gbps / peak), f"dram_gbps / {peak:.3g} GB/s"
    whole = Fingerprint(
        name=costing.program.name,
        hardware=ceilings.host.processor.name,
        device="gpu" if ceilings.host.device else "cpu",
        caveat=ASSUMPTION,
        features={
            name: Feature(value=value, source="estimated", definition=definition)
            for name, (value, definition) in values.items()
        },
        missing=missing | dict.fromkeys(("ipc", "llc_mpki", "llc_miss_ratio"), _NEEDS_A_RUN),
        conditions=Conditions(warnings=costing.warnings),
        counts={"flops": costing.flops, "bytes": costing.bytes, "floor_seconds": seconds},
    )
    return with_busy_cpus(whole, None if ceilings.host.device else ceilings.threads)


def to_dict(costing: Costing) -> dict[str, Any]:
    program, ceilings = costing.program, costing.ceilings
    peaks = {level.name: {"gbps": level.gbps} for level in ceilings.levels}
    for cache in ceilings.levels[:-1]:
        peaks[cache.name]["capacity_bytes"] = int(cache.capacity)
    return {
        "format": documents.FORMAT,
        "name": program.name,
        "source": "estimated",
        "assumption": ASSUMPTION,
        "meshes": program.meshes,
        "hardware": ceilings.host.processor.name,
        "ceilings": peaks | {name: {"gflops": peak} for name, peak in ceilings.gflops.items()},
        "totals": {
            "flops": costing.flops,
            "bytes": costing.bytes,
            "floor_seconds": costing.seconds,
            "floor_seconds_by_bound": costing.seconds_by_bound(),
            "not_costed": sum(bool(cost.not_costed) for cost in costing.costs),
        },
        "features": fingerprint(costing).to_dict()["features"],
        "operations": [_operation(cost) for cost in costing.costs if not cost.is_inner],
        "warnings": costing.warnings,
    }


def _operation(cost: Cost) -> dict[str, Any]:
    node = cost.node
    entry = {
        "id": node_id(node),
        "operation": node.operation,
        "name": node.label,
        "namespace": "/".join(node.namespace),
        "location": node.source,
        "results": [_tensor(tensor) for tensor in node.outputs],
        "runs": cost.runs,
    }
    if cost.not_costed:
        return entry | {"not_costed": cost.not_costed}
    entry |= {"flops": cost.work.flops, "bytes": cost.work.bytes}
    entry |= {"bound": cost.bound or None, "floor_seconds": cost.seconds}
    if einsum := cost.work.einsum:
        entry["einsum"] = {"spec": einsum.spec, "extents": dict(einsum.extents)}
    if cost.measured_how:
        entry |= {"measured_seconds": cost.measured_seconds, "measured_as": cost.measured_how}
    return entry


def _tensor(tensor: Tensor) -> dict[str, Any]:
    entry: dict[str, Any] = {"dtype": tensor.dtype, "shape": tensor.shape}
    entry["local_shape"] = None if tensor.shape is None else tensor.local_shape
    if sharding := tensor.sharding:
        axes = [[str(axis) for axis in dimension] for dimension in sharding.dimensions]
        entry |= {"mesh": sharding.mesh or None, "sharding": axes, "inferred": sharding.inferred}
    return entry
