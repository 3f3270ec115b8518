"""A host with every figure that the model needs. Whatever it lacked is among its doubts."""

import math
from dataclasses import dataclass, replace

from extractors.kernels.model import LINE
from extractors.model.counters.simulation import TLB_ENTRIES
from extractors.model.host_figures import KIB, HostFigures
from extractors.predict.assumptions import IN_CYCLES, Assumption, Part
from extractors.predict.bandwidth import Dram, dram_of
from extractors.predict.caches import Caches, caches_of

_USUAL_GHZ, _USUAL_WIDTH = 3.2, 4
_USUAL_BRANCH_CYCLES, _USUAL_TLB_CYCLES = 16, 50
# A core's speed where only its caches are known. benchmarks/predict.py fits the last two to gzip's
# speed on 38 cloud hosts, and the first puts those hosts' mean at the usual clock.
CYCLE_NS, L2_EXPONENT, LARGE_L1_FACTOR = 0.337, 0.46, 0.8
TYPICAL_L2_NS, _LARGE_L1 = 4.5, 40 * KIB
_ERROR_OF_CLOCK = 0.07  # cores of one clock differ by this much
_USUALLY_KEPT = 0.5
_UNKNOWN_CROWDING = Assumption(
    f"a chase is taken to keep {_USUALLY_KEPT:.0%} of its LLC beside a stream. "
    "The sweep named host measures that.",
    ("dram_latency",),
    0.6,
)

_MEASURED_PARTS: dict[str, tuple[Part, ...]] = {
    "clock_ghz": IN_CYCLES,
    "l2_latency_ns": ("l2",),
    "llc_latency_ns": ("llc",),
    "dram_latency_ns": ("dram_latency",),
    "dram_gbps": ("dram_bandwidth",),
    "dram_thread_gbps": ("dram_bandwidth",),
    "tlb_miss_ns": ("tlb",),
}


@dataclass(frozen=True)
class HostModel:
    figures: HostFigures
    cycle_ns: float
    issue_width: float
    branch_cycles: float
    caches: Caches
    tlb_entries: int
    tlb_cycles: float  # what a miss costs with small pages, beyond its cost with huge ones
    huge_pages: bool
    dram: Dram
    cores: int | None
    llc_count: int  # the LLCs that its cores are divided between
    own_llc_share: float  # of an LLC, that other tenants leave
    core_doubt: Assumption
    other_doubts: tuple[Assumption, ...]
    has_neighbour: bool = False

    @property
    def pace_ns(self) -> float:
        """A cycle's worth of work on a usual core. Speed grows as the root of a core's width."""
        return self.cycle_ns * math.sqrt(_USUAL_WIDTH / self.issue_width)

    @property
    def evicting_gbps(self) -> float:
        """The part of a neighbour's stream that takes room in the LLC. Real LLCs resist streams."""
        kept = self.figures.llc_beside_stream or _USUALLY_KEPT
        return (1 / kept - 1) * LINE / self.caches.latency_ns["llc"]

    @property
    def unmeasured_parts(self) -> set[Part]:
        """Those that rest on a figure whose measurement failed."""
        # A lost peak is not guessed at: copies that may need it get no answer.
        lost = self.figures.missing.keys() - {"dram_gbps"}
        return {part for name in lost for part in _MEASURED_PARTS.get(name, ())}

    def doubts(self, is_shared: bool) -> list[Assumption]:
        every = [self.core_doubt, *self.other_doubts]
        if self.has_neighbour and not self.figures.llc_beside_stream:
            every.append(_UNKNOWN_CROWDING)
        return [each for each in every if is_shared or not each.only_when_shared]


def on_one_scale(first: HostModel, second: HostModel) -> tuple[HostModel, HostModel]:
    """`core_speed` has no unit, so it spreads two hosts that both give it around their mean."""
    scores = first.figures.core_speed, second.figures.core_speed
    if not (scores[0] and scores[1]):
        return first, second
    scale = math.sqrt(first.pace_ns * scores[0] * second.pace_ns * scores[1])

    def scaled(machine: HostModel, score: float) -> HostModel:
        cycle_ns = machine.cycle_ns * scale / score / machine.pace_ns
        return replace(machine, cycle_ns=cycle_ns, core_doubt=Assumption(""))

    return scaled(first, scores[0]), scaled(second, scores[1])


def has_large_l1(figures: HostFigures, caches: Caches) -> bool:
    return figures.claimed.get("l1_size", caches.bytes["l1"]) > _LARGE_L1


def machine_of(figures: HostFigures) -> HostModel:
    doubts = [Assumption(note) for note in (*figures.why_missing, *figures.notes)]
    doubts += [
        Assumption("", parts, figures.uncertainty[name] / 2)
        for name, parts in _MEASURED_PARTS.items()
        if name in figures.uncertainty
    ]
    caches = caches_of(figures, doubts)
    cycle_ns, core_doubt = _cycle(figures, caches)
    cores = figures.cores or figures.cpus
    doubts += _about_details(figures) + _about_sharing(figures)
    branch_ns, tlb_ns = figures.branch_miss_ns, figures.tlb_miss_ns
    return HostModel(
        figures=figures,
        cycle_ns=cycle_ns,
        issue_width=figures.issue_width or _USUAL_WIDTH,
        branch_cycles=branch_ns / cycle_ns if branch_ns else _USUAL_BRANCH_CYCLES,
        caches=caches,
        tlb_entries=figures.tlb_entries or TLB_ENTRIES,
        tlb_cycles=_USUAL_TLB_CYCLES if tlb_ns is None else tlb_ns / cycle_ns,
        huge_pages=figures.pages == "huge",
        dram=dram_of(figures, caches.latency_ns["dram"], doubts),
        cores=cores,
        llc_count=math.ceil(cores / figures.cores_per_llc)
        if cores and figures.cores_per_llc
        else 1,
        own_llc_share=min(1, caches.bytes["llc"] / figures.claimed.get("llc_size", 1)),
        core_doubt=core_doubt,
        other_doubts=tuple(doubts),
    )


def _cycle(figures: HostFigures, caches: Caches) -> tuple[float, Assumption]:
    if figures.clock_ghz:
        return 1 / figures.clock_ghz, Assumption("", IN_CYCLES, _ERROR_OF_CLOCK)
    remedy = "Give clock_ghz or core_speed in a host file."
    if "l2" not in caches.known_latencies:
        sentence = f"it says nothing of its core, so {_USUAL_GHZ} GHz is assumed. {remedy}"
        return 1 / _USUAL_GHZ, Assumption(sentence, IN_CYCLES, 0.2, is_guess=True)
    cycle_ns = CYCLE_NS * (caches.latency_ns["l2"] / TYPICAL_L2_NS) ** L2_EXPONENT
    factor = LARGE_L1_FACTOR if has_large_l1(figures, caches) else 1
    sentence = f"its core's speed is estimated from its L2's latency and L1's size. {remedy}"
    return cycle_ns * factor, Assumption(sentence, IN_CYCLES, _ERROR_OF_CLOCK)


def _about_details(figures: HostFigures) -> list[Assumption]:
    usual = {
        "issue_width": f"{_USUAL_WIDTH} instructions a cycle",
        "branch_miss_ns": f"{_USUAL_BRANCH_CYCLES} cycles for a branch miss",
        "tlb_entries": f"{TLB_ENTRIES:,} TLB entries",
        "tlb_miss_ns": f"{_USUAL_TLB_CYCLES} cycles for a TLB miss",
    }
    lacking = [text for name, text in usual.items() if getattr(figures, name) is None]
    sentence = f"the usual figures stand in for some that it lacks: {', '.join(lacking)}."
    error = 0.6 if figures.tlb_miss_ns is None else 0
    return [Assumption(sentence, ("tlb",), error)] if lacking else []


def _about_sharing(figures: HostFigures) -> list[Assumption]:
    found = []
    if not figures.cores:
        sentence = (
            "each of its CPUs is taken to be a whole core. If they are SMT threads, copies will be "
            "slower than is shown."
            if figures.cpus
            else "it does not give its cores, so each copy is taken to have one."
        )
        found.append(Assumption(sentence, IN_CYCLES, 0.15, only_when_shared=True))
    if not figures.cores_per_llc:
        sentence = "all of its cores are taken to share one LLC. Give cores_per_llc if they do not."
        found.append(Assumption(sentence, ("dram_latency",), 0.25, only_when_shared=True))
    return found
