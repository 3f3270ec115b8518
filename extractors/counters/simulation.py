"""The caches that a simulator models, as a run stores them."""

from pydantic import BaseModel

from extractors.units import format_size

LINE = 64
SMALLEST_LLC, LARGEST_LLC = 64 << 10, 2000 << 20  # Valgrind keeps sizes in an int
# Callgrind models two levels, so each further level takes a pass of its own.
PASS_OF = {
    "sim_l2_misses": "l2",
    "sim_llc_accesses": "l2",
    "sim_dtlb_misses": "tlb",
    "sim_itlb_misses": "tlb",
}


class CacheShape(BaseModel, frozen=True):
    bytes: int
    ways: int
    line: int = LINE

    def __str__(self) -> str:
        return f"{format_size(self.bytes)} {self.ways}-way"


class Geometry(BaseModel, frozen=True):
    l1i: CacheShape
    l1d: CacheShape
    l2: CacheShape
    llc: CacheShape

    def __str__(self) -> str:
        return f"L1I {self.l1i}, L1D {self.l1d}, L2 {self.l2}, LLC {self.llc}"


class Simulation(BaseModel):
    """Stored with a run."""

    valgrind: str
    geometry: Geometry
    passes: list[str]
    isa: str = ""
    length: int = 1  # times the usual measured region

    def meanings(self) -> dict[str, str]:
        """By event key, for each event that these passes count."""
        geometry = self.geometry
        every = {
            "sim_instructions": "instructions",
            "sim_l1d_misses": f"[misses in a {geometry.l1d} L1D]",
            "sim_l1i_misses": f"[misses in a {geometry.l1i} L1I]",
            "sim_l2_misses": f"[misses in a {geometry.l2} L2]",
            "sim_llc_accesses": f"[misses in a {geometry.l2} L2]",
            "sim_llc_misses": f"[misses in a {geometry.llc} LLC]",
            "sim_dram_read_bytes": f"[64 B x misses in a {geometry.llc} LLC]",
            "sim_dram_write_bytes": "[64 B x lines written back or streamed]",
            "sim_branch_misses": "[misses of callgrind's branch predictor]",
            "sim_dtlb_misses": "[load misses in a TLB of 1536 4KiB pages]",
            "sim_itlb_misses": "[fetch misses in a TLB of 1536 4KiB pages]",
        }
        return {key: text for key, text in every.items() if PASS_OF.get(key, "llc") in self.passes}
