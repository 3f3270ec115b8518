"""What had to be assumed about a host, and how far that may be off."""

from typing import Literal, NamedTuple, get_args

Part = Literal["core", "l2", "llc", "dram_latency", "dram_bandwidth", "tlb", "branches"]
PARTS: tuple[Part, ...] = get_args(Part)
IN_CYCLES: tuple[Part, ...] = ("core", "branches")


class Assumption(NamedTuple):
    sentence: str  # empty for a measurement's own scatter
    parts: tuple[Part, ...] = ()  # of the time, which it bears on
    error: float = 0  # of those parts: one standard deviation, as a log ratio
    is_guess: bool = False  # nothing that the host says supports the figure
    only_when_shared: bool = False  # with other copies, or a neighbour
