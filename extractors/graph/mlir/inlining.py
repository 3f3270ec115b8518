"""A copy of a module for Shardy to rewrite, in which every operation can still be recognised.

Each carries a tag as its location: its own number, after those of the calls that led to it. The
calls are expanded, because Shardy loses shardings at a call inside a loop.
"""

from collections.abc import Iterable

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy

from extractors.graph.mlir.traversal import (
    NAMED,
    attribute_at,
    body,
    callee_name,
    copied,
    entry_of,
    every_operation,
    functions,
)

_CONSTRAINT = "sdy.sharding_constraint"


class Inlined:
    def __init__(self, original: ir.Module) -> None:
        self._numbers = {
            operation: n for n, operation in enumerate(every_operation(original.operation))
        }
        self.module = copied(original)
        for number, operation in enumerate(every_operation(self.module.operation)):
            operation.location = ir.Location.name(str(number))
        entry, known = entry_of(self.module), functions(self.module.operation)

        waiting = every_operation(entry)
        for operation in waiting:  # it grows, and a call always comes before those that it makes
            if operation.name == NAMED:
                _expand(operation, operation)
            elif callee := known.get(callee_name(operation)):
                waiting += _expand(operation, callee.clone(ip=False).operation)
        for operation in every_operation(entry):
            # Shardy would merge operations that differ only in their locations.
            operation.attributes["perfprint.tag"] = ir.StringAttr.get(tag_of(operation))
            _keep_alive(operation)
        ir.SymbolTable.set_symbol_name(entry, "main")
        entry.attributes["sym_visibility"] = ir.StringAttr.get("public")

    def tag_for(self, originals: Iterable[ir.Operation]) -> str:
        return "/".join(str(self._numbers[original]) for original in originals)


def tag_of(operation: ir.Operation) -> str:
    location = operation.location
    return str(location.name_str) if isinstance(location, ir.NameLoc) else ""


def _expand(call: ir.Operation, callee: ir.Operation) -> list[ir.Operation]:
    """Moves the callee's body to the call's place, and returns all that it held."""
    *moved, terminator = (view.operation for view in body(callee).operations)
    held = [inner for operation in moved for inner in every_operation(operation)]
    for operation in held:
        operation.location = ir.Location.name(
            f"{tag_of(call)}/{tag_of(operation).rpartition('/')[2]}"
        )
    for index, argument in enumerate(body(callee).arguments):
        stated = _stated(callee, "arg_attrs", "in_shardings", index)
        argument.replace_all_uses_with(_constrained(call.operands[index], stated, call))
    for operation in moved:
        operation.move_before(call)
    for index, result in enumerate(call.results):
        stated = _stated(callee, "res_attrs", "out_shardings", index)
        stated = _stated(call, "", "sdy.sharding", index) if stated is None else stated
        result.replace_all_uses_with(_constrained(terminator.operands[index], stated, call))
    if callee is not call:
        callee.erase()
    call.erase()
    return held


def _stated(holder: ir.Operation, of_function: str, key: str, index: int) -> ir.Attribute | None:
    if (listed := holder.attributes.get(key)) is not None:
        return sdy.TensorShardingPerValueAttr(listed).shardings[index]
    return attribute_at(holder, of_function, index, "sdy.sharding") if of_function else None


def _constrained(value: ir.Value, sharding: ir.Attribute | None, before: ir.Operation) -> ir.Value:
    if sharding is None:
        return value
    with ir.InsertionPoint(before):
        return ir.Operation.create(
            _CONSTRAINT, [value.type], [value], {"sharding": sharding}
        ).result


def _keep_alive(operation: ir.Operation) -> None:
    """Propagation drops what nothing uses. A constraint with no use has a meaning of its own."""
    unused = [result for result in operation.results if not list(result.uses)]
    if unused and operation.name != _CONSTRAINT:
        with ir.InsertionPoint(operation):
            ir.Operation.create("perfprint.keep", operands=unused).move_after(operation)
