"""The types and attributes that costing needs, as plain values."""

import math
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import chlo, stablehlo

from extractors.graph.program import Tensor

_MAX_ELEMENTS = 2**63
_WINDOW_KEYS = ("window_strides", "lhs_dilation", "rhs_dilation")
_CONVOLUTION_DIMENSIONS = {
    "input": ("input_batch", "input_feature", "input_spatial"),
    "kernel": ("kernel_output_feature", "kernel_input_feature", "kernel_spatial"),
    "output": ("output_batch", "output_feature", "output_spatial"),
}


def tensor_of(kind: ir.Type) -> Tensor:
    if not isinstance(kind, ir.RankedTensorType) or not kind.has_static_shape:
        return Tensor(None, str(kind))
    if math.prod(kind.shape) > _MAX_ELEMENTS:
        return Tensor(None, str(kind))
    return Tensor(tuple(kind.shape), str(kind.element_type), _bits(kind.element_type))


def _bits(element: ir.Type) -> int:
    """Zero where it is not known."""
    if isinstance(element, ir.ComplexType):
        return 2 * _bits(element.element_type)
    if isinstance(element, ir.IntegerType | ir.FloatType):
        return 8 if element.width == 1 else int(element.width)
    return 0


def attributes_of(operation: ir.Operation) -> dict[str, Any]:
    given = operation.attributes
    match operation.name:
        case "stablehlo.dot_general":
            dot = stablehlo.DotDimensionNumbers(given["dot_dimension_numbers"])
            return {
                "batching": [dot.lhs_batching_dimensions, dot.rhs_batching_dimensions],
                "contracting": [dot.lhs_contracting_dimensions, dot.rhs_contracting_dimensions],
                "is_exact": "HIGH" in str(given.get("precision_config")),
            }
        case "chlo.ragged_dot":
            ragged = chlo.RaggedDotDimensionNumbers(given["ragged_dot_dimension_numbers"])
            return {
                "contracting": ragged.lhs_contracting_dimensions,
                "shared": [*ragged.rhs_batching_dimensions, *ragged.rhs_contracting_dimensions],
                "groups": ragged.rhs_group_dimensions,
                "is_exact": "HIGH" in str(given.get("precision_config")),
            }
        case "stablehlo.dot":
            last = ir.RankedTensorType(operation.operands[0].type).rank - 1
            return {"batching": [[], []], "contracting": [[last], [0]]}
        case "stablehlo.convolution":
            return _convolution(given)
        case "stablehlo.reduce":
            return {"dimensions": list(ir.DenseI64ArrayAttr(given["dimensions"]))}
        case "stablehlo.scatter":
            scatter = stablehlo.ScatterDimensionNumbers(given["scatter_dimension_numbers"])
            indexed = [*scatter.inserted_window_dims, *scatter.input_batching_dims]
            return {"window": scatter.update_window_dims, "indexed": indexed}
        case "stablehlo.slice":
            return {"strides": list(ir.DenseI64ArrayAttr(given["strides"]))}
        case "stablehlo.compare":
            return {
                "direction": stablehlo.ComparisonDirectionAttr(given["comparison_direction"]).value
            }
        case "stablehlo.custom_call":
            return {"target": ir.StringAttr(given["call_target_name"]).value}
        case "stablehlo.constant" | "sdy.constant":
            kind = ir.RankedTensorType(operation.results[0].type)
            # jaxlib cannot give Python the values of some other types, such as complex.
            is_counter = isinstance(kind.element_type, ir.IntegerType) and not kind.shape
            if is_counter and isinstance(value := given["value"], ir.DenseIntElementsAttr):
                return {"value": int(value[0])}
    return {}


def _convolution(given: ir.OpAttributeMap) -> dict[str, Any]:
    """Each tensor's dimensions are listed as two of batch or features, then the spatial ones."""
    numbers = stablehlo.ConvDimensionNumbers(given["dimension_numbers"])
    attributes: dict[str, Any] = {
        role: [
            getattr(numbers, f"{first}_dimension"),
            getattr(numbers, f"{second}_dimension"),
            *getattr(numbers, f"{spatial}_dimensions"),
        ]
        for role, (first, second, spatial) in _CONVOLUTION_DIMENSIONS.items()
    }
    rank = len(attributes["input"]) - 2
    for key in _WINDOW_KEYS:
        attributes[key] = list(ir.DenseI64ArrayAttr(given[key])) if key in given else [1] * rank
    for key in ("feature_group_count", "batch_group_count"):
        attributes[key] = ir.IntegerAttr(given[key]).value
    padding = np.array(given["padding"]) if "padding" in given else np.zeros((rank, 2), int)
    return attributes | {"padding": padding.reshape(rank, 2).tolist()}
