"""What a run counts and how, as it is stored with the run."""

from typing import Literal, cast

from extractors.base.caller import current
from extractors.base.documents import Sentence, Stored
from extractors.base.reasons import Reason, has_code
from extractors.model.counters.events import Group
from extractors.model.counters.simulation import Simulation
from extractors.model.fingerprint import CounterSummary
from extractors.model.trace import Notes

Mode = Literal["pmu", "simulate", "none"]


class CounterPlan(Stored):
    """Stored with a run, so that its trace can be reduced on any machine."""

    source: str = "none"  # the CounterSource that made it
    mode: Mode = "none"
    reason: Sentence = ""
    asked_for: bool = False  # by name, so that its failure is an error
    table: str = ""
    verified: bool = False
    vendor: str = ""
    quantities: dict[str, list[str]] = {}
    software: Group = []
    meters: list[Group] = []  # energy and the clock
    user_only: bool = True
    # Each pass is groups that fit on the hardware together: one on each PMU.
    passes: list[list[Group]] = []
    apart: list[str] = []  # keys of the events whose formula fits in no one pass
    gaps: dict[str, Sentence] = {}  # by feature, why these counters cannot give it
    may_be_zero: list[str] = []
    silent: dict[str, str] = {}  # by event key, why a count of zero is not believed
    simulation: Simulation | None = None
    profiler: str = ""  # on a GPU
    meanings: dict[str, str] = {}  # by event key, what a simulator or profiler counts

    @property
    def counts_apart(self) -> bool:
        """In passes of their own, not while the workload is timed."""
        return bool(self.simulation or self.profiler)

    @property
    def in_every_pass(self) -> list[Group]:
        return [group for group in (self.software, *self.meters) if group]

    def notes(self) -> Notes:
        meanings = dict(self.meanings)
        return Notes("perfprint", vendor=self.vendor, quantities=self.quantities, meanings=meanings)

    def explain(self, missing: dict[str, str]) -> dict[str, str]:
        """Where a feature's events are simply absent, says why they were not counted."""
        return {
            name: self.gaps.get(name, why)
            if self.counts_apart or has_code(why, "no_events")
            else why
            for name, why in missing.items()
        }

    def announcement(self) -> str:
        how = {"pmu": "Counting", "simulate": "Simulating", "none": "Timing only"}[self.mode]
        caches = f" Caches: {self.simulation.geometry}." if self.simulation else ""
        return f"{how}, since {self.reason}.{caches}"

    def summary(self) -> CounterSummary:
        of_pmu = {"profiler"} if self.profiler else {"table", "verified"} if self.passes else set()
        fields = {"mode", "reason", "simulation", *of_pmu}
        return cast(CounterSummary, self.model_dump(include=fields, exclude_none=True))


def needs_both_threads() -> Reason:
    what = "on this CPU with SMT on, top-down needs both threads of a core"
    return Reason("smt", what, f"Use {current().whole_host_recording()}, on bare metal")
