"""One einsum at one shape: what is padded, how threads divide it, and what is packed at once."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from extractors.kernels.einsum.spec import NO_PAD, TILE_PAD, Spec, parse_spec

FLOAT_BYTES = 4
_INDEX_BYTES, _LINE = 8, 64
_PACKING_COST = 24  # of an element, in the multiply-adds that could be done meanwhile


class Sizes(NamedTuple):
    """A number for each group of axes."""

    batches: int
    rows: int
    columns: int
    depth: int


class Tiling(NamedTuple):
    """What is fixed at compile time. Everything else is a run-time value."""

    spec: Spec
    tile_rows: int
    tile_columns: int

    @property
    def name(self) -> str:
        return f"{self.spec}/{self.tile_rows}x{self.tile_columns}"


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@dataclass(frozen=True)
class EinsumPlan:
    params: Mapping[str, object]

    def _number(self, knob: str) -> int:
        return int(str(self.params[knob]))

    @cached_property
    def tiling(self) -> Tiling:
        spec = parse_spec(str(self.params["spec"]))
        return Tiling(spec, self._number("tile_rows"), self._number("tile_columns"))

    @cached_property
    def extents(self) -> dict[str, int]:
        return {axis: self._number(axis) for axis in self.tiling.spec.axes}

    @cached_property
    def multiples(self) -> dict[str, int]:
        spec, pad = self.tiling.spec, str(self.params["pad"])
        if pad not in (NO_PAD, TILE_PAD):
            return dict(zip(spec.axes, map(int, pad.split("x")), strict=True))
        multiples = dict.fromkeys(spec.axes, 1)
        tiles = (
            (spec.groups.rows, self.tiling.tile_rows),
            (spec.groups.columns, self.tiling.tile_columns),
        )
        for axes, tile in tiles if pad == TILE_PAD else ():
            if axes:  # the outer axes of a group may already supply a factor of the tile
                outer = math.prod(self.extents[axis] for axis in axes[:-1])
                multiples[axes[-1]] = tile // math.gcd(tile, outer)
        return multiples

    @cached_property
    def padded(self) -> dict[str, int]:
        return {axis: round_up(n, self.multiples[axis]) for axis, n in self.extents.items()}

    @property
    def flops(self) -> int:
        """Padding included."""
        return 2 * math.prod(self.padded.values())

    @cached_property
    def _sizes(self) -> Sizes:
        return Sizes(*(_elements(axes, self.padded) for axes in self.tiling.spec.groups))

    def _part(self, ways: Sizes) -> Sizes:
        """The largest part of the output that a thread gets."""
        units = (1, self.tiling.tile_rows, self.tiling.tile_columns, 1)
        return Sizes(*map(_evenly, self._sizes, ways, units))

    @cached_property
    def ways(self) -> Sizes:
        """The grid of threads whose slowest ends first. The depth is never divided."""
        threads = self._number("threads")
        divisors = [n for n in range(1, threads + 1) if threads % n == 0]

        def cost(ways: Sizes) -> int:
            batches, rows, columns, _ = self._part(ways)
            return batches * (rows * columns + _PACKING_COST * (rows + columns))

        grids = (
            Sizes(batches, rows, threads // batches // rows, 1)
            for batches in reversed(divisors)
            for rows in reversed(divisors)
            if threads % (batches * rows) == 0
        )
        return min(grids, key=cost)

    @cached_property
    def block(self) -> Sizes:
        """What is packed at once: up to the knobs, and evened out so the last is no sliver."""
        part = self._part(self.ways)

        def fitted(count: int, knob: str, unit: int) -> int:
            limit = max(self._number(knob) // unit, 1) * unit
            return _evenly(count, -(-count // limit), unit)

        return Sizes(
            1,
            fitted(part.rows, "block_rows", self.tiling.tile_rows),
            fitted(part.columns, "block_columns", self.tiling.tile_columns),
            fitted(part.depth, "block_depth", 1),
        )

    @property
    def footprint(self) -> int:
        """The operands, their padded copies, and every thread's packed blocks."""
        _, rows, columns, depth = self.block
        packed = FLOAT_BYTES * (rows + columns) * depth
        offsets = 2 * _INDEX_BYTES * (rows + columns + depth)
        total = self._number("threads") * round_up(packed + offsets + 2 * _LINE, _LINE)
        for axes in self.tiling.spec.operands:
            for elements in {_elements(axes, self.extents), _elements(axes, self.padded)}:
                total += round_up(FLOAT_BYTES * elements, _LINE)
        return total

    def arguments(self) -> dict[str, str]:
        """As the harness takes them."""
        lists: dict[str, Iterable[int]] = {
            "extents": self.extents.values(),
            "padded": self.padded.values(),
            "block": self.block,
            "ways": self.ways,
        }
        joined = {key: ",".join(map(str, numbers)) for key, numbers in lists.items()}
        return {"code": self.tiling.name} | joined


def _elements(axes: str, extents: Mapping[str, int]) -> int:
    return math.prod(extents[axis] for axis in axes)


def _evenly(count: int, ways: int, unit: int) -> int:
    return round_up(-(-count // ways), unit)
