"""Each operation's time floor on a host's roofline, and how often it runs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from extractors.base.errors import abridged
from extractors.graph.ceilings import Ceilings
from extractors.graph.flow import Flow
from extractors.graph.program import (
    BRANCHING,
    CONTROL,
    IN_PLACE,
    PRODUCTS,
    STORED,
    WHILE,
    NestedRegion,
    Node,
    Program,
    Ref,
)
from extractors.graph.work import Counting, NotCostedError, Work

ASSUMPTION = (
    "Floors are estimated for one device that is this whole host, with no fusion and no "
    "communication. A compiler that fuses operations can beat them."
)


@dataclass
class Cost:
    """An operation's work and time floor, for one of its runs."""

    node: Node
    work: Work = field(default_factory=Work)
    not_costed: str = ""  # the reason
    is_inner: bool = False  # in the scalar body of another operation, which accounts for it
    runs: int = 1
    bound: str = ""  # the ceiling
    seconds: float = 0
    dram_read: int = 0
    dram_written: int = 0
    measured_seconds: float | None = None
    measured_how: str = ""  # with what padding; or why not

    @property
    def total_seconds(self) -> float:
        return self.runs * self.seconds


@dataclass
class Costing:
    program: Program
    ceilings: Ceilings
    costs: list[Cost]  # by node
    warnings: list[str]

    @property
    def seconds(self) -> float:
        return sum(cost.total_seconds for cost in self.costs)

    @property
    def flops(self) -> int:
        return sum(cost.runs * cost.work.flops for cost in self.costs)

    @property
    def bytes(self) -> int:
        return sum(cost.runs * cost.work.bytes for cost in self.costs)

    def seconds_by_bound(self) -> dict[str, float]:
        """Largest first."""
        totals: dict[str, float] = defaultdict(float)
        for cost in self.costs:
            if cost.total_seconds:
                totals[cost.bound] += cost.total_seconds
        return dict(sorted(totals.items(), key=lambda item: -item[1]))


def costing_of(program: Program, ceilings: Ceilings) -> Costing:
    flow, counting = Flow(program), Counting(program)
    loops = {node.id: flow.trips(node) for node in program.nodes if node.operation == WHILE}
    costs = [_counted(node, program, counting, loops) for node in program.nodes]
    for cost in costs:
        _fold(cost, program, flow)
    reuse = _Reuse(program, flow, costs)
    for cost in costs:
        if cost.work.bytes:
            _place_on_roofline(cost, reuse, ceilings)
    branches = _keep_costliest_branches(costs)
    warnings = _warnings(costs, sum(trips is None for trips in loops.values()), branches)
    return Costing(program, ceilings, costs, [*ceilings.warnings, *warnings])


def _counted(
    node: Node, program: Program, counting: Counting, loops: dict[int, int | None]
) -> Cost:
    cost = Cost(node)
    for owner, number in node.regions:
        cost.is_inner |= program.nodes[owner].operation not in CONTROL
        if (trips := loops.get(owner)) is not None:
            cost.runs *= trips + (number == 0)  # the condition runs once more than the body
    try:
        cost.work = Work() if cost.is_inner else counting.work(node)
    except NotCostedError as error:
        cost.not_costed = str(error)
    return cost


def _fold(cost: Cost, program: Program, flow: Flow) -> None:
    """A product reads a weight as it is stored, and transposes or casts it on the way."""
    if cost.node.id in flow.folded:
        cost.work = Work()
    elif cost.node.operation in PRODUCTS:
        cost.work.reads = [
            size * flow.stored_bits(ref) // program.tensor(ref).bits
            for ref, size in zip(cost.node.inputs, cost.work.reads, strict=False)
        ]


class _Reuse:
    """The bytes that pass between two reads of a tensor, which decide the cache that can keep it.

    A result is taken to be fresh, so only its own buffer and its operation's bytes count. A weight
    is next read when the program comes round again, after every other weight; or, if a loop reads
    it whole on each trip, after that loop's others.
    """

    def __init__(self, program: Program, flow: Flow, costs: list[Cost]) -> None:
        self._program, self._flow = program, flow
        read: dict[int | None, Counter[Ref]] = defaultdict(Counter)  # by loop, and for the whole
        for cost in costs:
            for ref, size in zip(cost.node.inputs, cost.work.reads, strict=False):
                if stored := self._stored(ref):
                    for scope in (None, *self._loops(cost.node)):
                        read[scope][stored] += size * cost.runs
        self._distances = {
            scope: sum(min(size, self._size(ref)) for ref, size in sizes.items())
            for scope, sizes in read.items()
        }

    def _stored(self, ref: Ref) -> Ref | None:
        """The input or constant that this is; scalars live in registers."""
        origin = self._flow.origin(ref)
        is_stored = self._program.nodes[origin.node].operation in STORED
        return origin if is_stored and self._program.tensor(origin).elements > 1 else None

    def _size(self, ref: Ref) -> int:
        return self._program.tensor(ref).bytes

    def _loops(self, node: Node) -> list[int]:
        return [n for n, _ in node.regions if self._program.nodes[n].operation == WHILE]

    def distance(self, cost: Cost, ref: Ref, size: int) -> int:
        if not (stored := self._stored(ref)):
            return max(cost.work.bytes, self._size(self._flow.origin(ref)))
        loops = self._loops(cost.node) if size >= self._size(stored) and cost.runs > 1 else []
        return max(cost.work.bytes, self._distances.get(loops[-1] if loops else None, 0))


def _place_on_roofline(cost: Cost, reuse: _Reuse, ceilings: Ceilings) -> None:
    """Bytes cross every level from their home inward, and the slowest crossing binds."""
    work, node = cost.work, cost.node
    reads = [
        (size, ceilings.home(reuse.distance(cost, ref, size)))
        for ref, size in zip(node.inputs, work.reads, strict=False)
    ]
    is_in_place = node.operation in IN_PLACE
    distance = reuse.distance(cost, node.inputs[0], work.writes) if is_in_place else work.bytes
    written = work.writes, ceilings.home(distance)

    times = {
        level.name: sum(size for size, home in (*reads, written) if home >= n) / level.gbps / 1e9
        for n, level in enumerate(ceilings.levels)
    }
    arithmetic = ceilings.arithmetic(
        work.dtype, node.operation in PRODUCTS, node.attributes.get("is_exact", False)
    )
    times[arithmetic] = work.flops / ceilings.gflops[arithmetic] / 1e9
    cost.bound, cost.seconds = max(times.items(), key=lambda item: item[1])
    dram = len(ceilings.levels) - 1
    cost.dram_read = sum(size for size, home in reads if home == dram)
    cost.dram_written = work.writes if written[1] == dram else 0


def _keep_costliest_branches(costs: list[Cost]) -> int:
    """Counts each conditional for its costliest branch alone. Returns how many there are."""
    inside: dict[NestedRegion, list[Cost]] = defaultdict(list)
    for cost in costs:
        for region in cost.node.regions:
            inside[region].append(cost)
    choices = [
        cost.node for cost in costs if cost.node.operation in BRANCHING and not cost.is_inner
    ]
    for node in reversed(choices):  # those inside another come first
        branches = [inside[NestedRegion(node.id, number)] for number in range(len(node.yields))]
        costliest = max(branches, key=lambda branch: math.fsum(c.total_seconds for c in branch))
        for cost in chain(*(branch for branch in branches if branch is not costliest)):
            cost.runs = 0
    return len(choices)


def _tally(names: Iterable[str]) -> str:
    return abridged(f"{name} ({count})" for name, count in Counter(names).most_common())


def _warnings(costs: list[Cost], open_loops: int, branches: int) -> list[str]:
    warnings = []
    if left_out := [cost.node for cost in costs if cost.not_costed]:
        names = (node.attributes.get("target") or node.label for node in left_out)
        warnings.append(f"Not costed, so left out of the totals: {_tally(names)}.")
    if open_loops:
        warnings.append(f"Loops with no fixed count ({open_loops}) are counted for one trip.")
    if branches:
        warnings.append(f"Each conditional ({branches}) is counted for its costliest branch.")
    others = (
        cost.work.dtype for cost in costs if cost.bound == "FP32" and "f32" not in cost.work.dtype
    )
    if listed := _tally(others):
        warnings.append(
            f"Operations in {listed} are set against the FP32 peak. Units for their own type "
            "may be faster or slower."
        )
    return warnings
