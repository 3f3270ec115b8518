"""Walks a module from its entry, and makes a node of each operation at each call site."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from jaxlib.mlir import ir

from extractors.base.errors import InputError
from extractors.graph.mlir import locations
from extractors.graph.mlir.attributes import attributes_of, tensor_of
from extractors.graph.mlir.traversal import (
    NAMED,
    attribute_at,
    body,
    callee_name,
    entry_of,
    functions,
    symbol,
)
from extractors.graph.program import (
    ARGUMENT,
    BRANCHING,
    INPUT,
    OUTPUT,
    WHILE,
    NestedRegion,
    Node,
    Program,
    Ref,
)

_JAX_REGION_NAMES = re.compile(r"body|cond|branch_\d+_fun")


class Position(NamedTuple):
    """A node's operation, and the calls that led to it. An argument has its owner's."""

    calls: tuple[ir.Operation, ...]
    operation: ir.Operation


@dataclass(frozen=True)
class _Scope:
    namespace: tuple[str, ...] = ()
    path: Sequence[str] = ()  # JAX's scopes for the enclosing operation, repeated inside it
    regions: tuple[NestedRegion, ...] = ()
    calls: tuple[ir.Operation, ...] = ()
    values: dict[ir.Value, Ref] = field(default_factory=dict)


class Flattener:
    def __init__(self, module: ir.Module, program: Program, file: str) -> None:
        self._program, self._file = program, file
        self._entry, self._functions = entry_of(module), functions(module.operation)
        self._taken: Counter[tuple[str, ...]] = Counter()
        self.places: list[Position] = []  # by node

    def run(self) -> None:
        entry = self._entry
        scope = _Scope()
        for index, argument in enumerate(body(entry).arguments):
            node = self._add(INPUT, entry, replace(scope, namespace=("inputs",)), [], [argument])
            node.name, node.attributes = argument_name(argument), {"index": index}
        for index, ref in enumerate(self._block(body(entry), scope)):
            node = self._add(OUTPUT, entry, replace(scope, namespace=("outputs",)), [ref], [])
            node.outputs = [replace(self._program.tensor(ref))]
            info = attribute_at(entry, "res_attrs", index, "jax.result_info")
            node.name = (ir.StringAttr(info).value if info is not None else "") or f"result{index}"
            node.attributes = {"index": index}

    def _add(
        self,
        kind: str,
        operation: ir.Operation,
        scope: _Scope,
        inputs: list[Ref],
        results: Sequence[ir.Value],
    ) -> Node:
        nodes = self._program.nodes
        outputs = [tensor_of(value.type) for value in results]
        node = Node(len(nodes), kind, scope.namespace, scope.regions, inputs, outputs)
        scope.values.update((value, Ref(node.id, n)) for n, value in enumerate(results))
        nodes.append(node)
        self.places.append(Position(scope.calls, operation))
        return node

    def _block(self, block: ir.Block, scope: _Scope) -> list[Ref]:
        """Adds its operations, and returns the values that it returns."""
        operations = [view.operation for view in block.operations]
        returned: list[Ref] = []
        for operation in operations:
            try:
                inputs = [scope.values[value] for value in operation.operands]
            except KeyError:
                raise InputError(
                    f"{operation.name} uses a value before it is defined. Put it in order."
                ) from None
            if operation is operations[-1] and operation.name.endswith(("return", "yield")):
                returned = inputs
            else:
                self._operation(operation, inputs, scope)
        return returned

    def _operation(self, operation: ir.Operation, inputs: list[Ref], outer: _Scope) -> None:
        path = locations.scopes(operation.location)
        scopes = _below(path, outer.path)
        scope = replace(outer, namespace=(*outer.namespace, *scopes[:-1]))
        if operation.name == NAMED:
            name = ir.StringAttr(operation.attributes["name"]).value
            return self._call(operation, body(operation), name, inputs, replace(scope, path=path))
        if callee := self._functions.get(callee_name(operation)):
            return self._call(
                operation, body(callee), symbol(callee), inputs, replace(scope, path=path)
            )

        node = self._add(operation.name, operation, scope, inputs, list(operation.results))
        node.source = locations.source(operation.location, self._file)
        node.attributes = attributes_of(operation)
        if len(operation.regions):
            node.namespace = self._group(scope.namespace, node.label, operation.name)
            self._regions(node, operation, replace(scope, namespace=node.namespace, path=path))
        return None

    def _group(self, outer: tuple[str, ...], name: str, meaning: str) -> tuple[str, ...]:
        self._taken[namespace := (*outer, name)] += 1
        if self._taken[namespace] > 1:
            namespace = (*outer, f"{name} #{self._taken[namespace]}")
        self._program.groups[namespace] = meaning
        return namespace

    def _call(
        self, call: ir.Operation, block: ir.Block, name: str, inputs: list[Ref], scope: _Scope
    ) -> None:
        """Edges run straight from the caller's values into the callee, and back out."""
        inside = replace(
            scope,
            namespace=self._group(scope.namespace, name, f"a call of {name}"),
            calls=(*scope.calls, call),
            values=dict(zip(block.arguments, inputs, strict=True)),
        )
        scope.values.update(zip(call.results, self._block(block, inside), strict=True))

    def _regions(self, node: Node, operation: ir.Operation, scope: _Scope) -> None:
        for number, region in enumerate(operation.regions):
            inside = replace(
                scope,
                namespace=(*scope.namespace, _region_name(operation, number)),
                regions=(*scope.regions, NestedRegion(node.id, number)),
            )
            node.yields.append([])
            for block in region.blocks:
                for index, argument in enumerate(block.arguments):
                    # A reduction's body takes two scalars for each operand, and shares the edges.
                    fed_by = [node.inputs[index % len(node.inputs)]] if node.inputs else []
                    made = self._add(ARGUMENT, operation, inside, fed_by, [argument])
                    made.name, made.attributes = f"arg{index}", {"index": index}
                node.yields[-1] += self._block(block, inside)


def argument_name(argument: ir.BlockArgument) -> str:
    location = argument.location
    is_named = isinstance(location, ir.NameLoc) and location.name_str
    return str(location.name_str) if is_named else f"arg{argument.arg_number}"


def _below(path: list[str], outer: Sequence[str]) -> list[str]:
    """Without what the enclosing operation's namespace already says."""
    if path and re.fullmatch(r"jit\(.*\)", path[0]) and path[0] not in outer[:1]:
        return path[1:]  # the whole program's name
    if not outer or path[: len(outer)] != list(outer):
        return path
    rest = path[len(outer) :]
    return rest[1:] if rest[1:] and _JAX_REGION_NAMES.fullmatch(rest[0]) else rest


def _region_name(operation: ir.Operation, number: int) -> str:
    if operation.name == WHILE:
        return ("cond", "body")[number]
    if operation.name in BRANCHING:
        return f"branch {number}"
    return "body" if len(operation.regions) == 1 else f"region {number}"
