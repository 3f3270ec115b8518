"""From a module's text to a Program."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, mhlo, sdy, stablehlo

from extractors.base.errors import InputError, choices, quoted
from extractors.graph.mlir import extents, shardings
from extractors.graph.mlir.flatten import Flattener
from extractors.graph.mlir.traversal import check_size, entry_of, every_operation
from extractors.graph.program import HOW_TO_SAVE, Program

_QUANTISED = re.compile(r"!quant\.uniform<(u?)i?(\d+)(?:<[^<>]*>)?:[^<>]*>")
_OLD_SHARDINGS = ("mhlo.sharding", "xla.sdy.sharding")
_KEYS_OF_OLD = ("mhlo.sharding", "mhlo.frontend_attributes")


def context() -> ir.Context:
    registry, made = ir.DialectRegistry(), ir.Context()
    _jax_mlir_ext.register_dialects(registry)
    made.append_dialect_registry(registry)
    made.load_all_available_dialects()
    for dialect in (sdy, stablehlo, chlo):
        dialect.register_dialect(made)
    mhlo.register_mhlo_dialect(made)
    stablehlo.register_stablehlo_passes()
    made.allow_unregistered_dialects = True
    made.enable_multithreading(False)
    return made


def _as_stored(text: str) -> str:
    """jaxlib lacks the quant dialect, and a quantised tensor costs what its integers do."""
    if "!quant." not in text:
        return text
    text = _QUANTISED.sub(lambda kind: f"{'ui' if kind[1] else 'i'}{kind[2]}", text)
    return re.sub(r"stablehlo\.uniform_(de)?quantize", "stablehlo.convert", text)


def load(text: str, name: str, given: Mapping[str, int]) -> Program:
    with context(), ir.Location.unknown():
        try:
            module = ir.Module.parse(_as_stored(text))
        except ir.MLIRError as error:
            raise _explained(error, text, name) from None
        try:
            check_size(module)
            _check_annotations(module, text)
            sizes = [math.prod(axes.values()) for axes in shardings.meshes(module).values()]
            module = extents.made_static(module, given, max(sizes, default=1))
            title = module.operation.attributes.get("sym_name")
            program = Program(
                ir.StringAttr(title).value if title else Path(name).stem, shardings.meshes(module)
            )
            flattener = Flattener(module, program, Path(name).name)
            flattener.run()
            shardings.annotate(module, program, flattener.places)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return program


def _check_annotations(module: ir.Module, text: str) -> None:
    """Refuses a module for GSPMD, which would otherwise pass for one that is not sharded."""
    entry = entry_of(module)
    if not any(marker in text for marker in _OLD_SHARDINGS):
        return
    holders = [operation.attributes for operation in every_operation(module.operation)]
    for key in ("arg_attrs", "res_attrs"):
        holders += entry.attributes.get(key) or ()
    values = (str(holder[key]) for holder in holders for key in _KEYS_OF_OLD if key in holder)
    if any("devices=" in value or "xla.sdy.sharding" in value for value in values):
        raise InputError(
            "its shardings are in GSPMD's form, and graph reads Shardy's. "
            f"{HOW_TO_SAVE}, with jax_use_shardy_partitioner on."
        )


def _explained(error: ir.MLIRError, text: str, name: str) -> InputError:
    diagnostic = next(iter(error.error_diagnostics), None)
    message = " ".join((diagnostic.message if diagnostic else str(error)).split())[:300]
    # MLIR names parsed text "-". Where the text gave a location of its own, no line is known.
    place = re.match(r'loc\("-":(\d+)', str(diagnostic.location)) if diagnostic else None
    number = int(place[1]) if place else 0

    if unknown := re.search(r'unknown axis name: "(.*?)"|axis "(.*?)" is not', message):
        axis, lines = unknown[1] or unknown[2], text.split("\n")
        uses = (n for n, line in enumerate(lines, 1) if n >= number and f'"{axis}"' in line)
        declared = " ".join(line for line in lines if "sdy.mesh" in line)
        known = re.findall(r'"([^"]*)"\s*=\s*\d', declared)
        where = f"{name}:{next(uses, number)}"
        return InputError(f"{where}: the mesh has no axis {quoted(axis)}. {choices(axis, known)}")
    where = f"{name}:{number}" if number else name
    if "!quant." in text:
        return InputError(
            f"{where}: quantised types are read as their integers, and then {message.rstrip('.')}. "
            "Lower the module first: stablehlo-opt --stablehlo-legalize-quant-to-math."
        )
    return InputError(
        f"{where}: not a valid StableHLO module: {message.rstrip('.')}. {HOW_TO_SAVE}, whole."
    )
