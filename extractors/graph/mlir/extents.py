"""Makes a module's dynamic extents static, from the extents that the user gives.

A lowered module takes each of JAX's symbolic dimensions as an argument too, and does not say how
an input's extent depends on it: a sharded one is a multiple. The multiple is found by trial.
"""

import itertools
import math
from collections.abc import Iterable, Mapping

from jaxlib import _jax
from jaxlib.mlir import ir, passmanager

from extractors.base.caller import argument
from extractors.base.errors import InputError, abridged, choices, quoted
from extractors.graph.mlir.flatten import argument_name
from extractors.graph.mlir.traversal import (
    attribute_at,
    body,
    bytecode,
    copied,
    entry_of,
    every_operation,
)

EVERY = ""  # the name of the value that serves for every input's extent that has no other
_MAX_TRIALS = 256  # each refines the whole module


class _MisfitError(Exception):
    pass


def made_static(module: ir.Module, given: Mapping[str, int], devices: int) -> ir.Module:
    entry = entry_of(module)
    arguments = list(body(entry).arguments)
    symbols = {name: arg.arg_number for arg in arguments if (name := _symbol(entry, arg))}
    dynamic = {
        f"{argument_name(argument)}.{number}": (argument.arg_number, number)
        for argument in arguments
        if isinstance(kind := argument.type, ir.RankedTensorType)
        for number in range(kind.rank)
        if kind.is_dynamic_dim(number)
    }
    extents = _extents(given, [*dynamic], [*symbols])
    if not (dynamic or symbols):
        return module
    kinds = [argument.type for argument in arguments]
    for name, (index, number) in dynamic.items():
        kind = ir.RankedTensorType(kinds[index])
        shape = [extents[name] if n == number else old for n, old in enumerate(kind.shape)]
        kinds[index] = ir.RankedTensorType.get(shape, kind.element_type)

    guesses = _guesses(extents.values(), devices)
    options = [[given[name]] if name in given else guesses for name in symbols]
    fits, misfits = {}, []
    if math.prod(map(len, options)) <= _MAX_TRIALS:
        for values in itertools.product(*options):
            try:
                refined = _refined(module, kinds, dict(zip(symbols.values(), values, strict=True)))
                fits[_shapes(refined)] = refined
            except _MisfitError as error:
                misfits.append(str(error))
    if len(fits) == 1:
        return next(iter(fits.values()))

    unknown = [name for name in symbols if name not in given]
    wanted = " ".join(argument("extents", {name: "N"}) for name in unknown)
    if not misfits or fits:
        raise InputError(f"its inputs do not settle {', '.join(unknown)}. Add {wanted}.")
    raise InputError(
        f"its shapes do not fit together with {abridged(f'{n}={v}' for n, v in extents.items())}: "
        f"{misfits[0]}. Give each extent its own value{f', or add {wanted}' if unknown else ''}."
    )


def _symbol(entry: ir.Operation, argument: ir.BlockArgument) -> str:
    name = attribute_at(entry, "arg_attrs", argument.arg_number, "jax.global_constant")
    return "" if name is None else str(ir.StringAttr(name).value)


def _extents(given: Mapping[str, int], dynamic: list[str], symbols: list[str]) -> dict[str, int]:
    known = [*dynamic, *symbols]
    if given and not known:
        raise InputError(f"it has no dynamic extent. Leave out {argument('extents')}.")
    if name := min(given.keys() - {EVERY, *known}, default=None):
        raise InputError(f"it has no dynamic extent {quoted(name)}. {choices(name, known)}")
    if lacking := [name for name in dynamic if name not in given and EVERY not in given]:
        raise InputError(
            f"its inputs have dynamic extents: {abridged(lacking)}. Give them one value, as in "
            f"{argument('extents', 64)}, or each its own, "
            f"as in {argument('extents', {lacking[0]: 64})}."
        )
    return {name: given.get(name) or given[EVERY] for name in dynamic}


def _guesses(extents: Iterable[int], devices: int) -> list[int]:
    multiples = [n for n in range(1, min(devices, 1 << 16) + 1) if devices % n == 0]
    return [*dict.fromkeys(e // n for e in set(extents) for n in multiples if e % n == 0)]


def _shapes(module: ir.Module) -> tuple[ir.Type, ...]:
    return tuple(result.type for op in every_operation(module.operation) for result in op.results)


def _refined(original: ir.Module, kinds: list[ir.Type], constants: Mapping[int, int]) -> ir.Module:
    module = copied(original)
    entry = entry_of(module)
    ir.SymbolTable.set_symbol_name(entry, "main")
    for index, number in constants.items():
        argument = body(entry).arguments[index]
        value = {"value": ir.Attribute.parse(f"dense<{number}> : {argument.type}")}
        with ir.InsertionPoint.at_block_begin(body(entry)):
            constant = ir.Operation.create("stablehlo.constant", [argument.type], [], value)
        argument.replace_all_uses_with(constant.result)
        listed = list(ir.ArrayAttr(entry.attributes["arg_attrs"]))
        listed[index] = ir.DictAttr.get({})
        entry.attributes["arg_attrs"] = ir.ArrayAttr.get(listed)

    arguments = f"builtin.module(stablehlo-refine-arguments{{types='{','.join(map(str, kinds))}'}})"
    try:
        passmanager.PassManager.parse(arguments).run(module.operation)
        refined = _jax.mlir.refine_polymorphic_shapes(
            bytecode(module), validate_static_shapes=False, enable_shardy=True
        )
        return ir.Module.parse(refined)
    except (ir.MLIRError, RuntimeError, ValueError) as error:
        said = str(error).partition("error: ")[2] or str(error)
        raise _MisfitError(said.strip().split("\n")[0][:200].rstrip(".")) from None
