"""Valgrind's callgrind as a source of counts."""

import math
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from extractors.errors import HostError, InputError
from extractors.host import Host
from extractors.units import format_size

INSTALL = "Install it (Debian: apt install valgrind)"
LINE = 64
SMALLEST_LLC, LARGEST_LLC = 64 << 10, 2000 << 20  # Valgrind keeps sizes in an int
_PAGE = 4096
_WAYS = range(4, 33)
# Below this many L2 misses an instruction, a miss ratio is that of start-up and stack traffic.
_NEGLIGIBLE = 1e-5

# Callgrind models two levels, so each further level takes a pass of its own.
Pass = Literal["llc", "l2", "tlb"]
FEATURES: dict[Pass, tuple[str, ...]] = {
    "llc": (
        *("l1d_mpki", "l1i_mpki", "llc_mpki", "branch_mpki", "dram_bytes_per_ki"),
        "dram_read_fraction",
    ),
    "l2": ("l2_mpki", "llc_miss_ratio"),
    "tlb": ("dtlb_mpki", "itlb_mpki"),
}


class Level(BaseModel, frozen=True):
    bytes: int
    ways: int
    line: int = LINE

    def __str__(self) -> str:
        return f"{format_size(self.bytes)} {self.ways}-way"


class Geometry(BaseModel, frozen=True):
    l1i: Level
    l1d: Level
    l2: Level
    llc: Level

    def __str__(self) -> str:
        return f"L1I {self.l1i}, L1D {self.l1d}, L2 {self.l2}, LLC {self.llc}"

    def levels(self, which: Pass) -> tuple[Level, Level, Level]:
        """As callgrind's I1, D1 and LL."""
        if which == "tlb":  # caches whose lines are pages: 128, 64 and 1,536 entries
            entries = ((128, 8), (64, 4), (1536, 12))
            first, second, last = (Level(bytes=n * _PAGE, ways=w, line=_PAGE) for n, w in entries)
            return first, second, last
        return self.l1i, self.l1d, self.l2 if which == "l2" else self.llc


class Simulation(BaseModel):
    """Stored with a run."""

    valgrind: str
    geometry: Geometry
    passes: list[Pass]
    isa: str = ""
    length: int = 1  # times the usual measured region

    def meanings(self) -> dict[str, str]:
        geometry = self.geometry
        return {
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


def accepted(size: float, ways: int) -> Level:
    """The nearest cache whose number of sets is a power of two, which Valgrind requires."""
    options = [
        Level(bytes=LINE * n * 2 ** max(1, round(math.log2(size / LINE / n))), ways=n)
        for n in _WAYS
    ]
    fitting = (each for each in options if each.bytes < 2**31)
    return min(
        fitting, key=lambda each: (round(abs(each.bytes / size - 1), 2), abs(each.ways - ways))
    )


def geometry_of(host: Host, llc_size: int | None = None) -> Geometry:
    def level(number: int, data: bool = True, size: int | None = None) -> Level:
        found = host.caches_of(number, [host.cpus[0].id], data) or host.caches_of(
            number, [host.cpus[0].id]
        )
        return accepted(size or found[0].bytes, found[0].ways or 8)

    if llc_size is not None and not SMALLEST_LLC <= llc_size <= LARGEST_LLC:
        raise InputError(
            f"--llc-size must be from {format_size(SMALLEST_LLC)} to {format_size(LARGEST_LLC)}, "
            f"not {format_size(llc_size)}. Give a unit, as in 32MiB."
        )
    llc = level(host.last_level, size=llc_size)
    return Geometry(l1i=level(1, data=False), l1d=level(1), l2=level(2), llc=llc)


def version() -> str:
    """Empty if it is not installed, or does not run."""
    if not shutil.which("valgrind"):
        return ""
    try:
        command = ["valgrind", "--tool=callgrind", "--version"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip() if not done.returncode else ""


def command(levels: tuple[Level, Level, Level], folder: Path, *options: str) -> list[str]:
    caches = (
        f"--{name}={level.bytes},{level.ways},{level.line}"
        for name, level in zip(("I1", "D1", "LL"), levels, strict=True)
    )
    place = str(folder).replace("%", "%%")
    return [
        *("valgrind", "--tool=callgrind", "--cache-sim=yes", "--simulate-wb=yes"),
        *("--branch-sim=yes", "--vgdb=no", "--dump-line=no", *caches, *options),
        *(f"--callgrind-out-file={place}/out.%p", f"--log-file={place}/log.%p"),
    ]


def totals(dumps: Iterable[Path]) -> Counter[str]:
    """By callgrind's own event names."""
    found: Counter[str] = Counter()
    for dump in dumps:
        text = dump.read_text(errors="replace")
        names, sums = (re.search(rf"^{key}: (.*)", text, re.M) for key in ("events", "totals"))
        if names and sums:
            found.update(dict(zip(names[1].split(), map(int, sums[1].split()), strict=False)))
    return found


def trouble(folder: Path) -> str:
    """What Valgrind's logs say went wrong, if anything."""
    said = "".join(log.read_text(errors="replace") for log in folder.glob("log.*"))
    if found := re.search(r"unhandled instruction(?: bytes:)? (\w+)", said):
        which = "AVX-512" if found[1] == "0x62" else "an instruction"
        return f"it uses {which} that Valgrind cannot run. Build it for AVX2 (-march=x86-64-v3)"
    found = re.search(r"^(?:==\d+== )?[vV]algrind: +(.+)", said, re.M)
    return f"Valgrind stopped: {found[1].strip().rstrip('.')}" if found else ""


def events(which: Pass, counts: Mapping[str, int]) -> dict[str, float]:
    """One pass's counts under the names that the formulas use."""

    def add(*names: str) -> float:
        return sum(counts.get(name, 0) for name in names)

    if not add("Ir"):
        raise HostError("Valgrind counted no instructions. Check that its callgrind tool works.")
    last_level = add("ILmr", "DLmr", "DLmw")
    if which == "tlb":
        return {"sim.dtlb_misses": add("DLmr"), "sim.itlb_misses": add("ILmr")}
    if which == "l2":
        is_negligible = last_level < _NEGLIGIBLE * add("Ir") + 100
        return {"sim.l2_misses": last_level} | (
            {} if is_negligible else {"sim.llc_accesses": last_level}
        )
    return {
        "sim.instructions": add("Ir"),
        "sim.l1d_misses": add("D1mr", "D1mw"),
        "sim.l1i_misses": add("I1mr"),
        "sim.llc_misses": last_level,
        "sim.branch_misses": add("Bcm", "Bim"),
        "sim.dram_read_bytes": LINE * last_level,
        "sim.dram_write_bytes": LINE * add("ILdmr", "DLdmr", "DLdmw"),
    }
