"""A module as plain data: one node for each operation, with every call expanded in place."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

HOW_TO_SAVE = "Save it from jax.jit(f).lower(...).as_text()"
INPUT, OUTPUT, ARGUMENT = "input", "output", "argument"  # nodes that are not operations
WHILE = "stablehlo.while"
MANUAL = "sdy.manual_computation"
BRANCHING = ("stablehlo.case", "stablehlo.if")
CONTROL = (WHILE, MANUAL, *BRANCHING)
IN_PLACE = ("stablehlo.dynamic_update_slice", "stablehlo.scatter")
PRODUCTS = ("stablehlo.dot_general", "stablehlo.dot", "stablehlo.convolution", "chlo.ragged_dot")
STORED = (INPUT, "stablehlo.constant", "sdy.constant")
_SLICES = ("stablehlo.slice", "stablehlo.dynamic_slice")


class Axis(NamedTuple):
    """A mesh's axis, or the part of it that lies `before` devices in and spans `size`."""

    name: str
    size: int
    before: int = 1
    is_whole: bool = True

    def overlaps(self, other: "Axis") -> bool:
        ends = min(self.before * self.size, other.before * other.size)
        return self.name == other.name and max(self.before, other.before) < ends

    def __str__(self) -> str:
        return self.name if self.is_whole else f"{self.name}:({self.before}){self.size}"


Axes = tuple[Axis, ...]


@dataclass(frozen=True)
class Sharding:
    mesh: str
    dimensions: tuple[Axes, ...]
    inferred: bool = False

    def __str__(self) -> str:
        return f"[{', '.join('{' + ', '.join(map(str, axes)) + '}' for axes in self.dimensions)}]"


def shard(extent: int, axes: Axes) -> int:
    """One device's part of an extent. An uneven one rounds up."""
    return -(-extent // math.prod(axis.size for axis in axes))


@dataclass
class Tensor:
    shape: tuple[int, ...] | None  # None for a token, a tuple, or a size that is not known
    dtype: str
    bits: int = 0
    sharding: Sharding | None = None  # None in a module with no mesh

    @property
    def axes(self) -> tuple[Axes, ...]:
        rank = len(self.shape or ())
        is_split = self.sharding and len(self.sharding.dimensions) == rank
        return self.sharding.dimensions if self.sharding and is_split else ((),) * rank

    @property
    def local_shape(self) -> tuple[int, ...]:
        return tuple(map(shard, self.shape or (), self.axes))

    @property
    def elements(self) -> int:
        """On one device."""
        return math.prod(self.local_shape)

    @property
    def bytes(self) -> int:
        return self.bytes_of(self.elements)

    def bytes_of(self, elements: int) -> int:
        return -(-elements * self.bits // 8)

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith(("f", "bf", "tf", "complex"))

    def text(self, local: bool = True) -> str:
        if self.shape is None:
            return self.dtype
        return f"{self.dtype}[{','.join(map(str, self.local_shape if local else self.shape))}]"


class Ref(NamedTuple):
    node: int
    output: int = 0


class NestedRegion(NamedTuple):
    owner: int
    number: int


@dataclass
class Node:
    id: int  # its place in Program.nodes
    operation: str
    namespace: tuple[str, ...]
    regions: tuple[NestedRegion, ...]  # those around it, outermost first
    inputs: list[Ref]
    outputs: list[Tensor]
    name: str = ""
    source: str = ""  # a file and line
    attributes: dict[str, Any] = field(default_factory=dict)
    yields: list[list[Ref]] = field(default_factory=list)  # what each of its regions returns

    @property
    def label(self) -> str:
        return self.name or re.sub(r"^(stablehlo|sdy)\.", "", self.operation)


@dataclass
class Program:
    name: str
    meshes: dict[str, dict[str, int]]
    nodes: list[Node] = field(default_factory=list)
    # For each namespace that stands for a call or a region, what it is.
    groups: dict[tuple[str, ...], str] = field(default_factory=dict)

    def tensor(self, ref: Ref) -> Tensor:
        return self.nodes[ref.node].outputs[ref.output]

    def operands(self, node: Node) -> list[Tensor]:
        return [self.tensor(ref) for ref in node.inputs]

    def is_view(self, node: Node) -> bool:
        """A slice that is one run of its operand, as a layer of a stack is, needs no copy."""
        if node.operation not in _SLICES or max(node.attributes.get("strides") or [1]) > 1:
            return False
        part, whole = node.outputs[0], self.tensor(node.inputs[0])
        if part.shape is None or whole.shape is None:
            return False
        first = next(
            (n for n, extent in enumerate(part.local_shape) if extent > 1), len(part.shape)
        )
        return part.local_shape[first + 1 :] == whole.local_shape[first + 1 :]


def mesh_text(axes: dict[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in axes.items()) or "one device"
