"""One device's share of an operation that sums over dimensions.

Operands and result may be sharded in ways that do not fit, and the partitioner then moves data
first. Each mesh axis can divide only one of the operation's own axes, and goes to the first of:
a summed axis that every operand shards alike; an axis of the result; a summed axis of an operand
that is larger than the result, since adding partial results then moves less than gathering it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from extractors.graph.program import Axes, Node, Tensor, shard

Label = tuple[str, int]  # one of an operation's axes: its role, and a number
Labels = Sequence[Label]  # for each dimension of a tensor
_SPARE_LETTERS = "acdefghijlopqrstuvwxyz"


def divided(
    operands: Sequence[tuple[Tensor, Labels]], result: tuple[Tensor, Labels]
) -> dict[Label, Axes]:
    """For each label, the mesh axes that divide it."""
    *inputs, output = (dict(zip(labels, t.axes, strict=True)) for t, labels in (*operands, result))
    summed = dict.fromkeys(label for operand in inputs for label in operand if label not in output)
    alike = {label: _common([operand.get(label, ()) for operand in inputs]) for label in summed}
    ways: dict[Label, Axes] = {}
    large = (
        {label: axes for label, axes in operand.items() if label in summed}
        for operand, (tensor, _) in zip(inputs, operands, strict=True)
        if math.prod(tensor.shape or ()) > math.prod(result[0].shape or ())
    )
    for offer in (alike, output, *large):
        for label, axes in offer.items():
            taken = [axis for used in ways.values() for axis in used]
            free = [axis for axis in axes if not any(map(axis.overlaps, taken))]
            ways[label] = (*ways.get(label, ()), *free)
    return ways


def _common(by_operand: list[Axes]) -> Axes:
    agreed = takewhile(lambda axes: len(set(axes)) == 1, zip(*by_operand, strict=False))
    return tuple(axes[0] for axes in agreed)


def local_elements(tensor: Tensor, labels: Labels, ways: dict[Label, Axes]) -> int:
    pairs = zip(tensor.shape or (), labels, strict=True)
    return math.prod(shard(extent, ways[label]) for extent, label in pairs)


@dataclass(frozen=True)
class Einsum:
    """In its simplest form, so that two products with the same layout and work are equal."""

    operands: tuple[str, str, str]
    extents: tuple[tuple[str, int], ...]

    @property
    def spec(self) -> str:
        return "{},{}->{}".format(*self.operands)

    @property
    def flops(self) -> int:
        return 2 * math.prod(extent for _, extent in self.extents)

    def elements(self, operand: int) -> int:
        return math.prod(n for axis, n in self.extents if axis in self.operands[operand])

    def __str__(self) -> str:
        return " ".join([self.spec, *(f"{axis}={extent}" for axis, extent in self.extents)])


def einsum_of(dot: Node, left: Tensor, right: Tensor) -> Einsum:
    batching, contracting = dot.attributes["batching"], dot.attributes["contracting"]
    labels: list[list[Label]] = []
    for side, tensor in enumerate((left, right)):
        names = {dimension: ("b", n) for n, dimension in enumerate(batching[side])}
        names |= {dimension: ("k", n) for n, dimension in enumerate(contracting[side])}
        labels.append([names.get(n, ("mn"[side], n)) for n in range(len(tensor.shape or ()))])
    free = [label for side in (0, 1) for label in labels[side] if label not in labels[1 - side]]
    labels.append([*(("b", n) for n in range(len(batching[0]))), *free])

    operands = [(left, labels[0]), (right, labels[1])]
    ways = divided(operands, (dot.outputs[0], labels[2]))
    extents = {
        label: shard(extent, ways[label])
        for tensor, dimensions in operands
        for label, extent in zip(dimensions, tensor.shape or (), strict=True)
    }
    return _simplified(labels, extents)


def _simplified(labels: list[list[Label]], extents: dict[Label, int]) -> Einsum:
    """Drops axes of extent 1, and joins those that are neighbours wherever either appears."""
    labels = [[label for label in tensor if extents[label] != 1] for tensor in labels]
    for outer, inner in reversed([*pairwise(labels[0]), *pairwise(labels[1])]):
        holders = [tensor for tensor in labels if outer in tensor or inner in tensor]
        if holders and all((outer, inner) in pairwise(tensor) for tensor in holders):
            extents[outer] *= extents[inner]
            for tensor in holders:
                tensor.remove(inner)

    letters: dict[Label, str] = {}
    for label in dict.fromkeys(labels[2] + labels[0]):
        offered = (label[0], *_SPARE_LETTERS, *_SPARE_LETTERS.upper())
        letters[label] = next(letter for letter in offered if letter not in letters.values())
    first, second, output = ("".join(letters[label] for label in tensor) for tensor in labels)
    by_letter = tuple((letter, extents[label]) for label, letter in letters.items())
    return Einsum((first, second, output), by_letter)
