"""Running Valgrind's callgrind, and reading what it counted."""

import math
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from extractors.counters.simulation import LINE, PASS_OF, CacheShape, Geometry
from extractors.errors import HostError
from extractors.host import Host

INSTALL = "Install it (Debian: apt install valgrind)"
_PAGE = 4096
_WAYS = range(4, 33)
# Below this many L2 misses an instruction, a miss ratio is that of start-up and stack traffic.
_NEGLIGIBLE = 1e-5

EVENTS = (
    *("sim_instructions", "sim_l1d_misses", "sim_l1i_misses", "sim_llc_misses"),
    *("sim_branch_misses", "sim_dram_read_bytes", "sim_dram_write_bytes", *PASS_OF),
)

Levels = tuple[CacheShape, CacheShape, CacheShape]  # callgrind's I1, D1 and LL


def levels(geometry: Geometry, which: str) -> Levels:
    if which == "tlb":  # caches whose lines are pages: 128, 64 and 1,536 entries
        entries = ((128, 8), (64, 4), (1536, 12))
        first, second, last = (CacheShape(bytes=n * _PAGE, ways=w, line=_PAGE) for n, w in entries)
        return first, second, last
    return geometry.l1i, geometry.l1d, geometry.l2 if which == "l2" else geometry.llc


def accepted(size: float, ways: int) -> CacheShape:
    """The nearest cache whose number of sets is a power of two, which Valgrind requires."""
    options = [
        CacheShape(bytes=LINE * n * 2 ** max(1, round(math.log2(size / LINE / n))), ways=n)
        for n in _WAYS
    ]
    fitting = (each for each in options if each.bytes < 2**31)
    return min(
        fitting, key=lambda each: (round(abs(each.bytes / size - 1), 2), abs(each.ways - ways))
    )


def geometry_of(host: Host, llc_size: int | None = None) -> Geometry:
    def level(number: int, data: bool = True, size: int | None = None) -> CacheShape:
        found = host.caches_of(number, [host.cpus[0].id], data) or host.caches_of(
            number, [host.cpus[0].id]
        )
        return accepted(size or found[0].bytes, found[0].ways or 8)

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


def command(levels: Levels, folder: Path, *options: str) -> list[str]:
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


def events(which: str, counts: Mapping[str, int]) -> dict[str, float]:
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
