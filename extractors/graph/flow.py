"""Where a value comes from, and how often a loop runs."""

from extractors.graph.program import (
    ARGUMENT,
    IN_PLACE,
    MANUAL,
    PRODUCTS,
    STORED,
    WHILE,
    Node,
    Program,
    Ref,
)

# Each result is the operand in the same place: another view of it, or it updated in place.
_PASSING = {
    *("stablehlo.reshape", "stablehlo.bitcast_convert", "stablehlo.optimization_barrier"),
    *IN_PLACE,
    *("sdy.sharding_constraint", "sdy.reshard", "sdy.propagation_barrier", "sdy.data_flow_edge"),
}
_RESHAPE = "stablehlo.reshape"
_FOLDABLE = ("stablehlo.transpose", "stablehlo.convert", _RESHAPE)
_CONDITION, _BODY = 0, 1
# The way that a counter must move, and whether it still runs at its end.
_TESTS = {"LT": (1, False), "LE": (1, True), "GT": (-1, False), "GE": (-1, True)}


def _only_for_products(program: Program) -> list[Node]:
    """Transposes, casts and reshapes whose results reach nothing but products."""
    is_foldable = {
        ref.node: False for node in program.nodes for refs in node.yields for ref in refs
    }
    for node in reversed(program.nodes):
        passes_on = node.operation in _FOLDABLE and is_foldable.get(node.id, False)
        for ref in node.inputs:
            is_fine = passes_on or node.operation in PRODUCTS
            is_foldable[ref.node] = is_foldable.get(ref.node, True) and is_fine
    return [n for n in program.nodes if n.operation in _FOLDABLE and is_foldable.get(n.id)]


class Flow:
    def __init__(self, program: Program) -> None:
        self._nodes = program.nodes
        self._views = {node.id for node in program.nodes if program.is_view(node)}
        self._is_passed_on: dict[tuple[int, int], bool] = {}
        # Transposes and casts of a weight that a product does as it reads, with the weight's bits.
        self.folded: dict[int, int] = {}
        for node in _only_for_products(program):
            is_of_weight = self._nodes[self.origin(node.inputs[0]).node].operation in STORED
            if node.operation != _RESHAPE and is_of_weight:
                self.folded[node.id] = self.stored_bits(node.inputs[0])
                self._views.add(node.id)

    def stored_bits(self, ref: Ref) -> int:
        """Of each element that is read from memory for this value."""
        while (node := self._nodes[ref.node]).operation == _RESHAPE:
            ref = node.inputs[0]
        return self.folded.get(node.id, node.outputs[ref.output].bits)

    def origin(self, ref: Ref, stop: Node | None = None) -> Ref:
        """Back through views, regions and loops; but not out of the regions of `stop`."""
        while True:
            node = self._nodes[ref.node]
            if node.operation == ARGUMENT:
                owner, index = self._nodes[node.regions[-1].owner], node.attributes["index"]
                enters = owner.operation == MANUAL or self._passes_on(owner, index)
                if owner is stop or not enters:
                    return ref
                ref = owner.inputs[index]
            elif node.operation in _PASSING or self._passes_on(node, ref.output):
                ref = node.inputs[ref.output]
            elif node.id in self._views:
                ref = node.inputs[0]
            elif node.operation == MANUAL:
                ref = node.yields[0][ref.output]
            else:
                return ref

    def _passes_on(self, loop: Node, index: int) -> bool:
        """Whether this is a loop whose body hands the same buffer on."""
        if loop.operation != WHILE:
            return False
        if (key := (loop.id, index)) not in self._is_passed_on:
            self._is_passed_on[key] = False  # ends the search where two values swap places
            self._is_passed_on[key] = self._carried(loop, loop.yields[_BODY][index]) == index
        return self._is_passed_on[key]

    def _carried(self, loop: Node, ref: Ref) -> int | None:
        """The index of the loop's argument that this is, if it is one."""
        node = self._nodes[self.origin(ref, stop=loop).node]
        is_carried = node.operation == ARGUMENT and node.regions[-1].owner == loop.id
        return int(node.attributes["index"]) if is_carried else None

    def _constant(self, ref: Ref) -> int | None:
        value: int | None = self._nodes[self.origin(ref).node].attributes.get("value")
        return value

    def trips(self, loop: Node) -> int | None:
        """How often a loop runs, if its counter steps between two constants, as scan's does."""
        test = self._nodes[self.origin(loop.yields[_CONDITION][0]).node]
        if (direction := test.attributes.get("direction")) not in _TESTS:
            return None
        if (index := self._carried(loop, test.inputs[0])) is None:
            return None
        first, end = self._constant(loop.inputs[index]), self._constant(test.inputs[1])
        step, (sign, inclusive) = self._step(loop, index), _TESTS[direction]
        if first is None or end is None or step is None or sign * step < 1:
            return None
        return max(0, -(-(sign * (end - first) + inclusive) // (sign * step)))

    def _step(self, loop: Node, index: int) -> int | None:
        advance = self._nodes[self.origin(loop.yields[_BODY][index], stop=loop).node]
        is_counter = [self._carried(loop, ref) == index for ref in advance.inputs]
        match advance.operation, is_counter:
            case "stablehlo.add", [True, False] | [False, True]:
                return self._constant(advance.inputs[is_counter.index(False)])
            case "stablehlo.subtract", [True, False]:
                return (size := self._constant(advance.inputs[1])) and -size
        return None
