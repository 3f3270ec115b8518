"""A replica's step: how long it is, and what it does beside its accesses."""

import math
from dataclasses import dataclass

from extractors.kernels import regions
from extractors.kernels.regions import ORDERS, Region, data_of, rate_of
from extractors.model.counters.simulation import PAGE
from extractors.model.fingerprint import Params
from extractors.store.fits import Evaluation
from extractors.tune.replica.region_fit import INSTRUCTIONS_AN_ACCESS, instructions_for

# About as long as a reorder buffer, so that misses overlap within one as they do in real code.
_USUAL_LENGTH = 400
# Where accesses and code take over half of all instructions, a longer one spreads its own cost.
_CROWDED, _CROWDED_LENGTH = 500, 1000
# In one step, within the kernel's limits.
_MOST_ACCESSES, _MOST_MISPREDICTIONS, _LONGEST_BURST = 27, 14, 8
# First guesses at the kernel's own cost, which `correct_length` makes up for.
_OWN_INSTRUCTIONS, _INSTRUCTIONS_A_BRANCH = 55, 3.7
_CYCLES_A_SERIAL_INSTRUCTION = 2.3  # three, less what it would have cost in parallel


@dataclass
class Step:
    """Its regions' rates, and its mispredictions, are per thousand instructions."""

    regions: list[Region]
    dependent_share: float
    mispredictions: float = 0
    serial_share: float = 0  # of all instructions
    burst: int = 1

    def __post_init__(self) -> None:
        self._targets_dependent_share = self.dependent_share
        self._unforeseen_instructions = 0.0

    @property
    def length(self) -> float:
        """In instructions."""
        busiest = max(map(rate_of, regions.reads_and_writes(self.regions)))
        return min(
            _USUAL_LENGTH if instructions_for(self.regions) < _CROWDED else _CROWDED_LENGTH,
            1000 * _MOST_ACCESSES / max(busiest, 1),
            1000 * _MOST_MISPREDICTIONS / max(self.mispredictions, 1),
        )

    def knobs(self) -> Params:
        length = self.length
        scaled = [region._replace(rate=region.rate * length / 1000) for region in self.regions]
        if rate_of(data_of(scaled)) < 0.2:
            scaled.append(Region(ORDERS["random"], PAGE, 0.5))  # a point's counts are per access
        scaled.sort(key=lambda region: (region.order.is_code, region.bytes))
        mispredictions = self.mispredictions * length / 1000
        idle_slots = self._slots(data_of(scaled)) - rate_of(data_of(scaled))
        spent = instructions_for(scaled) + INSTRUCTIONS_AN_ACCESS * idle_slots
        spent += _INSTRUCTIONS_A_BRANCH * math.ceil(2 * mispredictions)
        work = max(0, round(length - spent - _OWN_INSTRUCTIONS - self._unforeseen_instructions))
        return {
            "regions": regions.text_of(scaled),
            "dependent_share": round(self.dependent_share, 4),
            "burst": self.burst,
            "work": work,
            "depth": round(min(1, self.serial_share * length / work), 4) if work else 0.0,
            "mispredictions": round(mispredictions, 6),
        }

    def _slots(self, data: list[Region]) -> int:
        """The accesses that a step has room for. The kernel rounds each kind up."""
        slots = math.ceil(sum(region.hops for region in data))
        for alike in regions.reads_and_writes(data):
            dependent = self.dependent_share * regions.scattered_rate(alike)
            bursts = math.ceil((rate_of(alike) - dependent) / self.burst)
            slots += math.ceil(dependent) + bursts * self.burst
        return slots

    def correct_length(self, measured: Evaluation) -> float:
        """Trims the work to give the planned length. Returns by what factor MPKI will rise."""
        accesses = rate_of(data_of(regions.parse(str(measured.params["regions"]))))
        length = measured.values["instructions_per_access"] * accesses
        cut = min(length - self.length, float(measured.params["work"]))
        self._unforeseen_instructions += cut
        return length / (length - cut)

    def slow_down(self, share: float, measured: Evaluation) -> None:
        """First undoes what was done to speed it up, then deepens its work."""
        is_deepest = measured.params["depth"] == 1 or not measured.params["work"]
        if share > 0.1 and self.burst > 1:
            self.burst //= 2
        elif is_deepest or self.dependent_share < self._targets_dependent_share:
            self.dependent_share = min(1, self.dependent_share + share)
        else:
            self._deepen(share, measured)

    def speed_up(self, share: float, measured: Evaluation) -> None:
        """First by shallower work, then by letting more of its misses overlap."""
        if measured.params["depth"]:
            self._deepen(-share, measured)
            return
        self.serial_share, self.dependent_share = 0, max(0, self.dependent_share - 3 * share)
        has_room = float(measured.params["work"]) > (2 * self.burst + 2) * INSTRUCTIONS_AN_ACCESS
        if has_room and share > 0.05 and not self.dependent_share:
            self.burst = min(2 * self.burst, _LONGEST_BURST)

    def _deepen(self, share: float, measured: Evaluation) -> None:
        cycles = share / measured.values["ipc"]
        deeper = self.serial_share + cycles / _CYCLES_A_SERIAL_INSTRUCTION
        self.serial_share = min(max(0, deeper), 1)
