"""Finding one's way around a module."""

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
            yield from (each.operation for each in block.operations)


def every_operation(root: ir.Operation) -> list[ir.Operation]:
    """Each before those that it holds, in the order of the text."""
    found, waiting = [], [root]
    while waiting:
        found.append(operation := waiting.pop())
        waiting += reversed(list(children(operation)))
    return found


def symbol(operation: ir.Operation) -> str:
    return str(ir.StringAttr(operation.attributes["sym_name"]).value)


def functions(module: ir.Operation) -> dict[str, ir.Operation]:
    """Those that have a body."""
    found = (each for each in children(module) if each.name == FUNCTION)
    return {symbol(each): each for each in found if len(each.regions[0].blocks)}


def body(operation: ir.Operation) -> ir.Block:
    return operation.regions[0].blocks[0]


def callee_name(operation: ir.Operation) -> str:
    key = _CALLEE_KEYS.get(operation.name)
    return str(ir.FlatSymbolRefAttr(operation.attributes[key]).value) if key else ""


def entry_of(module: ir.Module) -> ir.Operation:
    known = functions(module.operation)
    public = [
        each
        for each in known.values()
        if "private" not in str(each.attributes.get("sym_visibility"))
    ]
    if "main" not in known and len(public) != 1:
        had = f"{len(public)} public functions, and none named main" if known else "no function"
        raise InputError(f"it has {had}. Save one from jax.jit(f).lower(...).as_text().")
    return known.get("main") or public[0]


def attribute_at(function: ir.Operation, kind: str, index: int, key: str) -> ir.Attribute | None:
    """`kind` is arg_attrs or res_attrs."""
    listed = function.attributes.get(kind)
    own = ir.DictAttr(ir.ArrayAttr(listed)[index]) if listed is not None else None
    return own[key] if own is not None and key in own else None


def bytecode(module: ir.Module) -> bytes:
    """Unlike the usual text, it keeps the locations."""
    module.operation.write_bytecode(written := io.BytesIO())
    return written.getvalue()


def copied(module: ir.Module) -> ir.Module:
    return ir.Module.parse(bytecode(module))


def check_size(module: ir.Module) -> None:
    """Calls multiply: forty short functions can stand for a trillion operations."""
    known = functions(module.operation)

    @functools.cache
    def size(holder: ir.Operation, depth: int) -> int:
        if depth > MAX_DEPTH:
            raise InputError(
                f"its calls and regions nest past the limit of {MAX_DEPTH}. Remove any recursion."
            )
        inner = (known.get(callee_name(each), each) for each in children(holder))
        return sum(1 + (size(each, depth + 1) if len(each.regions) else 0) for each in inner)

    if size(entry_of(module), 0) > MAX_OPERATIONS:
        raise InputError(
            f"with its calls expanded, it is past the limit of {MAX_OPERATIONS:,} operations. "
            "Lower one layer, or scan over the layers."
        )
