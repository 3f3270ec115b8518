"""Model Explorer's two files: the graph, and the node data that colours it by time."""

from typing import Any

from extractors.base.units import format_duration, format_number, format_size
from extractors.graph.costs import ASSUMPTION, Cost, Costing
from extractors.graph.program import Node, Program, Tensor, mesh_text

Json = dict[str, Any]

_GRADIENT = [{"stop": 0, "bgColor": "#fff7ec"}, {"stop": 1, "bgColor": "#e8590c"}]


def node_id(node: Node) -> str:
    return str(node.id)


def _path(namespace: tuple[str, ...]) -> str:
    """A slash would start a level, so one in a name becomes a division sign."""
    return "/".join(part.replace("/", "\N{DIVISION SLASH}") for part in namespace)


def _pairs(values: dict[str, object]) -> list[Json]:
    return [{"key": key, "value": str(value)} for key, value in values.items() if value != ""]


def graph(costing: Costing) -> Json:
    program = costing.program
    overall = {f"mesh {name}": mesh_text(axes) for name, axes in program.meshes.items()} | {
        "host": costing.ceilings.host.processor.name,
        "time floor": format_duration(costing.seconds),
        "source": f"estimated. {ASSUMPTION}",
    }
    overall |= {f"warning {n}": text for n, text in enumerate(costing.warnings, 1)}
    groups = {_path(namespace): {"is": meaning} for namespace, meaning in program.groups.items()}
    return {
        "label": program.name,
        "graphs": [
            {
                "id": program.name,
                "nodes": [_node(cost, program) for cost in costing.costs],
                "groupNodeAttributes": {"": overall} | groups,
            }
        ],
    }


def _node(cost: Cost, program: Program) -> Json:
    node = cost.node
    # A region's arguments take the operands, and its owner what the region returns.
    sources = [*node.inputs, *(ref for returned in node.yields for ref in returned)]
    about = {"operation": node.operation, "target": node.attributes.get("target", "")}
    about |= {"location": node.source}
    return {
        "id": node_id(node),
        "label": node.label,
        "namespace": _path(node.namespace),
        "attrs": _pairs(about | _placement(node.outputs, program) | _figures(cost)),
        "incomingEdges": [
            {
                "sourceNodeId": node_id(program.nodes[ref.node]),
                "sourceNodeOutputId": str(ref.output),
                "targetNodeInputId": str(number),
            }
            for number, ref in enumerate(sources)
        ],
        "outputsMetadata": [
            {
                "id": str(number),
                "attrs": _pairs({"tensor_shape": tensor.text()} | _placement([tensor], program)),
            }
            for number, tensor in enumerate(node.outputs)
        ],
    }


def _placement(tensors: list[Tensor], program: Program) -> dict[str, object]:
    shardings = [tensor.sharding for tensor in tensors if tensor.sharding]
    meshes = dict.fromkeys(s.mesh for s in shardings if s.mesh in program.meshes)
    return {
        "whole shape": "; ".join(tensor.text(local=False) for tensor in tensors),
        "per-device shape": "; ".join(tensor.text() for tensor in tensors),
        "mesh": "; ".join(f"{name}: {mesh_text(program.meshes[name])}" for name in meshes),
        "sharding": "; ".join(f"{s} (inferred)" if s.inferred else str(s) for s in shardings),
    }


def _figures(cost: Cost) -> dict[str, object]:
    if cost.not_costed:
        return {"cost": f"not costed: {cost.not_costed}"}
    if not cost.bound:
        return {"cost": "counted with the operation around it" if cost.is_inner else ""}
    measured = cost.measured_seconds
    return {
        "einsum": cost.work.einsum or "",
        "FLOPs": format_number(cost.work.flops),
        "bytes": format_size(cost.work.bytes),
        "bound by": cost.bound,
        "time floor": f"{format_duration(cost.seconds)} (estimated)",
        "runs": "" if cost.runs == 1 else cost.runs,
        "measured": "" if measured is None else f"{format_duration(measured)} (timed)",
        "measured as": cost.measured_how,
    }


def node_data(costing: Costing) -> Json:
    """An operation that is not costed has no entry, and so no colour."""
    timed = (cost for cost in costing.costs if cost.bound)
    results = {
        node_id(cost.node): {"value": float(f"{1e6 * cost.total_seconds:.6g}")} for cost in timed
    }
    name = "time floor over all runs, microseconds (estimated)"
    return {costing.program.name: {"name": name, "results": results, "gradient": _GRADIENT}}
