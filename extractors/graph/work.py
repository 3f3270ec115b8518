"""The arithmetic and bytes of one run of one operation, on one device, with nothing fused."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from extractors.graph import contractions
from extractors.graph.contractions import Einsum, Label
from extractors.graph.program import ARGUMENT, CONTROL, INPUT, OUTPUT, Node, Program, Tensor, shard


def _names(dialect: str, text: str) -> set[str]:
    return {f"{dialect}.{name}" for name in text.split()}


# One FLOP an element, as XLA counts an add. A transcendental costs more, so this stays a floor.
_ARITHMETIC = _names(
    "stablehlo",
    "abs add atan2 cbrt ceil clamp cosine divide exponential exponential_minus_one floor log "
    "log_plus_one logistic maximum minimum multiply negate power remainder round_nearest_afz "
    "round_nearest_even rsqrt sign sine sqrt subtract tan tanh",
) | _names(
    "chlo",
    "acos acosh asin asinh atan atanh bessel_i1e cosh digamma erf erf_inv erfc lgamma next_after "
    "polygamma sinh square tan zeta",
)
_MOVING = _names(
    "stablehlo",
    "and broadcast broadcast_in_dim compare complex concatenate convert count_leading_zeros "
    "dynamic_slice gather imag iota is_finite not or pad popcnt real reduce_precision reverse "
    "select shift_left shift_right_arithmetic shift_right_logical slice transpose xor",
)
_FREE = (
    {INPUT, OUTPUT, ARGUMENT, *CONTROL}
    | _names(
        "stablehlo",
        "after_all bitcast_convert constant create_token get_dimension_size get_tuple_element "
        "optimization_barrier partition_id replica_id reshape tuple",
    )
    | _names(
        "sdy", "constant data_flow_edge propagation_barrier sharding_constraint sharding_group"
    )
)
_COMMUNICATION = _names(
    "stablehlo",
    "all_gather all_reduce all_to_all collective_broadcast collective_permute infeed outfeed recv "
    "reduce_scatter send",
) | _names(
    "sdy", "all_gather all_reduce all_slice all_to_all collective_permute reduce_scatter reshard"
)


_ROLES = ("input", "kernel", "output")
_MAX_TAPS = 1 << 22  # they are counted one by one


class NotCostedError(Exception):
    """The message says why."""


@dataclass
class Work:
    flops: int = 0
    reads: list[int] = field(default_factory=list)  # bytes, by operand
    writes: int = 0
    dtype: str = ""  # of the arithmetic
    einsum: Einsum | None = None

    @property
    def bytes(self) -> int:
        return sum(self.reads) + self.writes


class Counting:
    def __init__(self, program: Program) -> None:
        self._program = program
        # By owner: the arithmetic in a reduction's body.
        self._in_body = Counter(
            node.regions[-1].owner
            for node in program.nodes
            if node.regions and _is_arithmetic(node)
        )
        self._models: dict[str, Callable[[Node, list[Tensor]], Work]] = {
            **dict.fromkeys(_ARITHMETIC | _MOVING, _streaming),
            "stablehlo.dot_general": _dot,
            "stablehlo.dot": _dot,
            "chlo.ragged_dot": _ragged_dot,
            "stablehlo.convolution": _convolution,
            "chlo.top_k": _selection,
            "stablehlo.select_and_scatter": _selection,
            "stablehlo.dynamic_update_slice": _update,
            "stablehlo.reduce": self._reduce,
            "stablehlo.reduce_window": self._windows,
            "stablehlo.scatter": self._scatter,
        }

    def work(self, node: Node) -> Work:
        """Raises NotCostedError for an operation that cannot be counted."""
        if node.operation in _FREE or self._program.is_view(node):
            return Work()
        if node.operation in _COMMUNICATION:
            raise NotCostedError("it is communication")
        if node.operation not in self._models:
            raise NotCostedError("there is no model of it")
        operands = self._program.operands(node)
        for tensor in (*operands, *node.outputs):
            if not tensor.bits:
                raise NotCostedError(f"the size of {tensor.text()} is not known")
        return self._models[node.operation](node, operands)

    def _reduce(self, node: Node, operands: list[Tensor]) -> Work:
        data = operands[: len(node.outputs)]
        labels = [("d", n) for n in range(len(data[0].shape or ()))]
        left = [label for label in labels if label[1] not in node.attributes["dimensions"]]
        ways = contractions.divided([(data[0], labels)], (node.outputs[0], left))
        count = contractions.local_elements(data[0], labels, ways)
        reads = [tensor.bytes_of(count) for tensor in data]
        return Work(count * self._in_body[node.id], reads, _written(node), data[0].dtype)

    def _windows(self, node: Node, operands: list[Tensor]) -> Work:
        """Overlapping windows can share their sums, so each element counts once."""
        data = operands[: len(node.outputs)]
        reads = [tensor.bytes for tensor in data]
        return Work(data[0].elements * self._in_body[node.id], reads, _written(node), data[0].dtype)

    def _scatter(self, node: Node, operands: list[Tensor]) -> Work:
        """In place: only the updated elements move."""
        count = len(node.outputs)
        indices, updates = operands[count], operands[count + 1 :]
        landing = _landing(updates[0], node.outputs[0], **node.attributes)
        sizes = [tensor.bytes_of(landing) for tensor in updates]
        arithmetic = self._in_body[node.id]
        reads = [*(size if arithmetic else 0 for size in sizes), indices.bytes, *sizes]
        return Work(landing * arithmetic, reads, sum(sizes), updates[0].dtype)


def _landing(updates: Tensor, target: Tensor, window: list[int], indexed: list[int]) -> int:
    """The elements that fall on one device's part, if the indices spread them evenly."""
    assert updates.shape is not None
    spans = (extent for n, extent in enumerate(target.local_shape) if n not in indexed)
    per_index = math.prod(
        min(updates.local_shape[n], span) for n, span in zip(window, spans, strict=True)
    )
    outer = [n for n in range(len(updates.shape)) if n not in window]
    spread = tuple(axis for n in indexed for axis in target.axes[n])
    held = math.prod(updates.local_shape[n] for n in outer)
    return per_index * min(held, shard(math.prod(updates.shape[n] for n in outer), spread))


def _is_arithmetic(node: Node) -> bool:
    return node.operation in _ARITHMETIC and node.outputs[0].is_float


def _written(node: Node) -> int:
    return sum(tensor.bytes for tensor in node.outputs)


def _streaming(node: Node, operands: list[Tensor]) -> Work:
    """No operand gives more elements than the result has: a slice reads only its part."""
    (result,) = node.outputs
    reads = [tensor.bytes_of(min(tensor.elements, result.elements)) for tensor in operands]
    return Work(result.elements * _is_arithmetic(node), reads, _written(node), result.dtype)


def _update(node: Node, operands: list[Tensor]) -> Work:
    """In place: only the update moves."""
    update, target = operands[1], node.outputs[0]
    size = update.bytes_of(math.prod(map(min, update.local_shape, target.local_shape)))
    return Work(reads=[0, size], writes=size)


def _dot(node: Node, operands: list[Tensor]) -> Work:
    einsum = contractions.einsum_of(node, *operands)
    *reads, writes = (
        t.bytes_of(einsum.elements(n)) for n, t in enumerate((*operands, *node.outputs))
    )
    return Work(
        einsum.flops * _real_products(operands[0]), reads, writes, operands[0].dtype, einsum
    )


def _ragged_dot(node: Node, operands: list[Tensor]) -> Work:
    """Each row meets one group's weights. The rows are taken to be spread evenly."""
    (data, weights, sizes), given = operands, node.attributes
    free = (
        n for n in range(len(weights.local_shape)) if n not in given["shared"] + given["groups"]
    )
    flops = 2 * data.elements * math.prod(weights.local_shape[n] for n in free)
    rows = math.prod(x for n, x in enumerate(data.local_shape) if n not in given["contracting"])
    groups = math.prod(weights.local_shape[n] for n in given["groups"])
    used = weights.bytes_of(weights.elements * min(rows, groups) // max(1, groups))
    reads = [data.bytes, used, sizes.bytes]
    return Work(flops * _real_products(data), reads, _written(node), data.dtype)


def _selection(node: Node, operands: list[Tensor]) -> Work:
    """Comparisons do not count as FLOPs."""
    return Work(0, [tensor.bytes for tensor in operands], _written(node), operands[0].dtype)


def _real_products(tensor: Tensor) -> int:
    return 4 if tensor.dtype.startswith("complex") else 1


def _convolution(node: Node, operands: list[Tensor]) -> Work:
    (data, kernel), (result,), given = operands, node.outputs, node.attributes
    assert data.shape and kernel.shape and result.shape

    def labels(role: str, first: str, second: str, spatial: str) -> list[Label]:
        named = [(first, 0), (second, 0), *((spatial, n) for n in range(len(given[role]) - 2))]
        return [label for _, label in sorted(zip(given[role], named, strict=True))]

    # Groups tie a dimension of the data to the result's features.
    batch = "n" if given["batch_group_count"] > 1 else "b"
    features = "n" if given["feature_group_count"] > 1 else "k"
    tensors = [
        (data, labels("input", batch, features, "s")),
        (kernel, labels("kernel", "n", "k", "w")),
        (result, labels("output", "b", "n", "s")),
    ]
    ways = contractions.divided(tensors[:2], tensors[2])
    products = (
        shard(result.shape[given["output"][0]], ways["b", 0])
        * shard(result.shape[given["output"][1]], ways["n", 0])
        * shard(kernel.shape[given["kernel"][1]], ways["k", 0])
    )
    for n, (low, _) in enumerate(given["padding"]):
        extents = (
            t.shape[given[role][n + 2]]
            for t, role in zip((data, kernel, result), _ROLES, strict=True)
            if t.shape
        )
        steps = (given[key][n] for key in ("lhs_dilation", "rhs_dilation", "window_strides"))
        taps = _taps(*zip(extents, steps, strict=True), padding=low)
        products *= shard(taps, ways["s", n] + ways["w", n])
    *reads, writes = (t.bytes_of(contractions.local_elements(t, axes, ways)) for t, axes in tensors)
    return Work(2 * products * _real_products(data), reads, writes, data.dtype)


def _taps(*sides: tuple[int, int], padding: int) -> int:
    """Pairs of an output and a weight that meet data, and not padding or a dilation's hole.

    `sides` are the extent and spacing of the data, the kernel and the output.
    """
    (size, hole), (window, spread), (outputs, stride) = sides
    if window * hole > _MAX_TAPS:
        raise NotCostedError("its window is too large to count")
    period, count = hole // math.gcd(hole, stride), 0
    for tap in range(window):
        start = tap * spread - padding  # output o meets position start + o * stride
        first = max(0, -(start // stride))
        last = min(outputs - 1, ((size - 1) * hole - start) // stride)
        met = (o for o in range(first, first + period) if (start + o * stride) % hole == 0)
        count += len(range(next(met, last + 1), last + 1, period))
    return count
