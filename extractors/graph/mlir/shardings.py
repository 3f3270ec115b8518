"""Gives every tensor its sharding: the module's own, or else that of Shardy's propagation.

Propagation rewrites a module, so it runs on a copy, and the graph stays as it was written.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import sdy

from extractors.base.errors import HostError, InputError
from extractors.graph.mlir.flatten import Position
from extractors.graph.mlir.inlining import Inlined, tag_of
from extractors.graph.mlir.traversal import (
    attribute_at,
    children,
    entry_of,
    every_operation,
    symbol,
)
from extractors.graph.program import (
    ARGUMENT,
    INPUT,
    MANUAL,
    OUTPUT,
    WHILE,
    Axis,
    Node,
    Program,
    Ref,
    Sharding,
)

Meshes = Mapping[str, Mapping[str, int]]
Shardings = list[sdy.TensorShardingAttr | None]

# Shardy has no rules for CHLO, so XLA too expands that first.
_PIPELINE = """builtin.module(
    symbol-dce, func.func(chlo-legalize-to-stablehlo), sdy-propagation-pipeline)"""
_RESULT_KEYS = ("sdy.sharding", "sharding", "out_sharding", "out_shardings")


def meshes(module: ir.Module) -> dict[str, dict[str, int]]:
    declared = (op for op in children(module.operation) if op.name == "sdy.mesh")
    return {symbol(op): _axes(op.attributes["mesh"]) for op in declared}


def _axes(mesh: ir.Attribute) -> dict[str, int]:
    return {axis.name: axis.size for axis in map(sdy.MeshAxisAttr, sdy.MeshAttr(mesh).axes)}


def _listed(attribute: ir.Attribute | None) -> Shardings:
    if attribute is not None and sdy.TensorShardingPerValueAttr.isinstance(attribute):
        return [*map(sdy.TensorShardingAttr, sdy.TensorShardingPerValueAttr(attribute).shardings)]
    if attribute is not None and sdy.TensorShardingAttr.isinstance(attribute):
        return [sdy.TensorShardingAttr(attribute)]
    return []


def _of_results(operation: ir.Operation) -> Shardings:
    listed = (_listed(operation.attributes.get(key)) for key in _RESULT_KEYS)
    return next(filter(None, listed), [None] * len(operation.results))


def _of_node(node: Node, operation: ir.Operation) -> Shardings:
    """`operation` is the node's own, or the one that owns an argument, input or output."""
    index = node.attributes.get("index", 0)
    if node.operation in (INPUT, OUTPUT):
        kind = "arg_attrs" if node.operation == INPUT else "res_attrs"
        return _listed(attribute_at(operation, kind, index, "sdy.sharding")) or [None]
    if node.operation != ARGUMENT:
        return _of_results(operation)
    if operation.name == MANUAL:
        return [_listed(operation.attributes["in_shardings"])[index]]
    return [_of_results(operation)[index] if operation.name == WHILE else None]


def _plain(attribute: sdy.TensorShardingAttr, known: Meshes, manual: Sequence[str]) -> Sharding:
    """Inside a manual computation, shapes are already divided along its axes."""
    if sdy.MeshAttr.isinstance(mesh := attribute.mesh_or_ref):
        name, sizes = "inline", _axes(mesh)
    else:
        sizes = dict(known[name := ir.FlatSymbolRefAttr(mesh).value])

    def axis(ref: sdy.AxisRefAttr) -> Axis:
        if ref.sub_axis_info is None:
            return Axis(ref.name, sizes[ref.name])
        part = sdy.SubAxisInfoAttr(ref.sub_axis_info)
        return Axis(ref.name, part.size, part.pre_size, is_whole=False)

    dimensions = map(sdy.DimensionShardingAttr, attribute.dimension_shardings)
    refs = ([*map(sdy.AxisRefAttr, dim.axes)] for dim in dimensions)
    return Sharding(
        name, tuple(tuple(axis(r) for r in dim if r.name not in manual) for dim in refs)
    )


def _is_closed(attribute: sdy.TensorShardingAttr) -> bool:
    return all(sdy.DimensionShardingAttr(dim).is_closed for dim in attribute.dimension_shardings)


class _Propagated:
    def __init__(self, module: ir.Module) -> None:
        self._copy = Inlined(module)
        _propagate(self._copy.module)
        self._entry, self.meshes = entry_of(self._copy.module), meshes(self._copy.module)
        self._given: dict[Ref, sdy.TensorShardingAttr | None] = {}
        self._by_tag: dict[str, list[ir.Operation]] = defaultdict(list)
        for operation in every_operation(self._entry):
            self._by_tag[tag_of(operation)].append(operation)

    def of(self, node: Node, place: Position) -> Shardings:
        """Nodes must be asked for in order."""
        shardings = self._look_up(node, place)
        self._given.update(
            (Ref(node.id, number), sharding) for number, sharding in enumerate(shardings)
        )
        return shardings

    def _look_up(self, node: Node, place: Position) -> Shardings:
        if node.operation in (INPUT, OUTPUT):
            return _of_node(node, self._entry)
        rewritten = self._by_tag.get(self._copy.tag_for([*place.calls, place.operation]), [])
        if same := [op for op in rewritten if op.name == place.operation.name]:
            return _of_node(node, same[-1])
        if node.operation == ARGUMENT:
            return [None]
        if not rewritten and node.inputs:  # it changed nothing, and was folded into its operand
            return [self._given.get(node.inputs[0]) for _ in node.outputs]
        # It was expanded, and the last result of each type stands for it.
        by_type = {
            result.type: sharding
            for op in rewritten
            for result, sharding in zip(op.results, _of_results(op), strict=False)
        }
        return [by_type.get(result.type) for result in place.operation.results]


def _propagate(module: ir.Module) -> None:
    try:
        pipeline = passmanager.PassManager.parse(_PIPELINE)
    except ValueError:
        raise HostError(
            "This jaxlib does not offer Shardy's propagation. Run: pip install --upgrade jaxlib"
        ) from None
    try:
        pipeline.run(module.operation)
    except ir.MLIRError as error:
        said = next((diagnostic.message for diagnostic in error.error_diagnostics), str(error))
        raise InputError(
            f"Shardy cannot propagate its shardings: {said[:300]}. Check that JAX compiles it."
        ) from None


def annotate(module: ir.Module, program: Program, places: Sequence[Position]) -> None:
    written = [
        _of_node(node, place.operation) for node, place in zip(program.nodes, places, strict=True)
    ]
    if not (
        program.meshes or any(attribute is not None for listed in written for attribute in listed)
    ):
        return
    propagated = _Propagated(module)
    known = {**propagated.meshes, **program.meshes}
    for node, place, in_text in zip(program.nodes, places, written, strict=True):
        is_entering = node.operation == ARGUMENT and place.operation.name == MANUAL
        manual = (
            [*sdy.ManualAxesAttr(place.operation.attributes["manual_axes"])] if is_entering else []
        )
        for tensor, given, solved in zip(
            node.outputs, in_text, propagated.of(node, place), strict=False
        ):
            stated = None if given is None else _plain(given, known, manual)
            if given is not None and (solved is None or _is_closed(given)):
                tensor.sharding = stated
            elif solved is not None:
                inferred = _plain(solved, known, manual)
                is_new = not stated or stated.dimensions != inferred.dimensions
                tensor.sharding = replace(inferred, inferred=is_new)
                program.meshes.setdefault(inferred.mesh, dict(known.get(inferred.mesh, {})))
            else:
                tensor.sharding = Sharding("", tensor.axes, inferred=True)
