"""What both simulators need of Valgrind: its version, the caches it accepts, and its complaints."""

import functools
import math
import re
import shutil
import subprocess
from pathlib import Path

from extractors.counters.simulation import LINE, CacheShape, Geometry
from extractors.host import Host

INSTALL = "Install it (Debian: apt install valgrind)"
_WAYS = range(4, 33)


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
    return _version_of(path) if (path := shutil.which("valgrind")) else ""


@functools.cache
def _version_of(path: str) -> str:
    try:
        command = [path, "--tool=callgrind", "--version"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip() if not done.returncode else ""


def command(tool: str, folder: Path, *options: str) -> list[str]:
    """Its logs go to `folder`."""
    return [
        "valgrind",
        f"--tool={tool}",
        "--vgdb=no",
        f"--log-file={pattern_in(folder, 'log')}",
        *options,
    ]


def pattern_in(folder: Path, name: str) -> str:
    """A file for each process."""
    return f"{str(folder).replace('%', '%%')}/{name}.%p"


def trouble(folder: Path) -> str:
    """What Valgrind's logs say went wrong, if anything."""
    said = "".join(log.read_text(errors="replace") for log in folder.glob("log.*"))
    if found := re.search(r"unhandled instruction(?: bytes:)? (\w+)", said):
        which = "AVX-512" if found[1] == "0x62" else "an instruction"
        return f"it uses {which} that Valgrind cannot run. Build it for AVX2 (-march=x86-64-v3)"
    found = re.search(r"^(?:==\d+== )?[vV]algrind: +(.+)", said, re.M)
    return f"Valgrind stopped: {found[1].strip().rstrip('.')}" if found else ""
