"""Finds a module's functions and operations, and copies it."""

import functools
import io
from collections.abc import Iterator

from jaxlib.mlir import ir

from extractors.base.errors import InputError

MAX_OPERATIONS = 200_000
MAX_DEPTH = 64
FUNCTION = "func.func"
NAMED = "sdy.named_computation"
_CALLEE_KEYS = {"func.call": "callee", "stablehlo.composite": "decomposition"}


def children(operation: ir.Operation) -> Iterator[ir.Operation]:
    for region in operation.regions:
        for block in region.blocks:
            yield from (view.operation for view in block.operations)


def every_operation(root: ir.Operation) -> list[ir.Operation]:
    """Each before those that it holds, in the order of the text."""
    operations, waiting = [], [root]
    while waiting:
        operations.append(operation := waiting.pop())
        waiting += reversed(list(children(operation)))
    return operations


def symbol(operation: ir.Operation) -> str:
    return str(ir.StringAttr(operation.attributes["sym_name"]).value)


def functions(module: ir.Operation) -> dict[str, ir.Operation]:
    """Those that have a body."""
    declared = (op for op in children(module) if op.name == FUNCTION)
    return {symbol(op): op for op in declared if len(op.regions[0].blocks)}


def body(operation: ir.Operation) -> ir.Block:
    return operation.regions[0].blocks[0]


def callee_name(operation: ir.Operation) -> str:
    key = _CALLEE_KEYS.get(operation.name)
    return str(ir.FlatSymbolRefAttr(operation.attributes[key]).value) if key else ""


def entry_of(module: ir.Module) -> ir.Operation:
    known = functions(module.operation)
    public = [
        function
        for function in known.values()
        if "private" not in str(function.attributes.get("sym_visibility"))
    ]
    if "main" not in known and len(public) != 1:
        had = f"{len(public)} public functions, and none named main" if known else "no function"
        raise InputError(f"it has {had}. Save one from jax.jit(f).lower(...).as_text().")
    return known.get("main") or public[0]


def attribute_at(function: ir.Operation, kind: str, index: int, key: str) -> ir.Attribute | None:
    """`kind` is arg_attrs or res_attrs."""
    listed = function.attributes.get(kind)
    attributes = ir.DictAttr(ir.ArrayAttr(listed)[index]) if listed is not None else None
    return attributes[key] if attributes is not None and key in attributes else None


def bytecode(module: ir.Module) -> bytes:
    """The module with its locations, which its usual text leaves out."""
    module.operation.write_bytecode(written := io.BytesIO())
    return written.getvalue()


def copied(module: ir.Module) -> ir.Module:
    return ir.Module.parse(bytecode(module))


def check_size(module: ir.Module) -> None:
    """Refuses a module that is too large with its calls expanded, without expanding them."""
    known = functions(module.operation)

    @functools.cache
    def size(holder: ir.Operation, depth: int) -> int:
        if depth > MAX_DEPTH:
            raise InputError(
                f"its calls and regions nest past the limit of {MAX_DEPTH}. Remove any recursion."
            )
        inner = (known.get(callee_name(op), op) for op in children(holder))
        return sum(1 + (size(op, depth + 1) if len(op.regions) else 0) for op in inner)

    if size(entry_of(module), 0) > MAX_OPERATIONS:
        raise InputError(
            f"with its calls expanded, it is past the limit of {MAX_OPERATIONS:,} operations. "
            "Lower one layer, or scan over the layers."
        )
