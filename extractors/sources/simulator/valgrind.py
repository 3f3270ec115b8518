"""What both simulators need of Valgrind: its version, the caches it accepts, and its complaints."""

import functools
import math
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Callable
from pathlib import Path

from extractors.base.errors import InputError
from extractors.base.reasons import Reason
from extractors.model import host as hosts
from extractors.model.counters.simulation import LINE, CacheShape, Geometry
from extractors.model.host import Host

INSTALL = "Install it (Debian: apt install valgrind)"
_WAYS = range(4, 33)
_LOADER = Path("/lib64/ld-linux-x86-64.so.2")
_PATIENCE = 60  # seconds for Valgrind to start, which takes under one on a quiet host
_NEVER = 1 << 62  # as a threshold in bytes
# With less, Valgrind drops a load whose value is not used. A program that resumes after a fault,
# as a JVM does, also finds stale registers.
_EXACT_REGISTERS = [f"--px-{code}=allregs-at-each-insn" for code in ("default", "file-backed")]
# Or .valgrindrc and VALGRIND_OPTS, which are mostly written for memcheck, would apply.
_ONLY_OUR_OPTIONS = "--command-line-only=yes"
_MOST_THREADS = 4096  # Valgrind's 500 is few for a JVM. Each costs every process 7 KiB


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
        command = [path, _ONLY_OUR_OPTIONS, "--tool=callgrind", "--version"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip() if not done.returncode else ""


@functools.cache
def _native_thresholds(users_tunables: str) -> dict[str, str]:
    """The sizes at which this host's glibc changes how it copies and fills."""
    if not _LOADER.exists():
        return {}
    listed = subprocess.run(
        [_LOADER, "--list-tunables"],
        capture_output=True,
        text=True,
        env={"GLIBC_TUNABLES": users_tunables},
    )
    pattern = r"^(glibc\.cpu\.x86_\w+_(?:threshold|cache_size)): (0x\w+)"
    return dict(re.findall(pattern, listed.stdout, re.M))


def glibc_tunables(counts_repeats: bool) -> str:
    """Makes glibc work as it does natively, though Valgrind claims to be a laptop's CPU.

    A tool that `counts_repeats` of `rep movs` as instructions gets vector loops in their place.
    """
    own = os.environ.get("GLIBC_TUNABLES", "")
    thresholds = _native_thresholds(own)
    if counts_repeats or "erms" not in hosts.cpuinfo().get("flags", "").split():
        thresholds = thresholds | {name: hex(_NEVER) for name in thresholds if "_rep_" in name}
    return ":".join(filter(None, [own, *(f"{name}={size}" for name, size in thresholds.items())]))


def command(tool: str, folder: Path, *options: str) -> list[str]:
    """Its logs go to `folder`."""
    return [
        "env",
        f"GLIBC_TUNABLES={glibc_tunables(counts_repeats=tool == 'callgrind')}",
        "valgrind",
        _ONLY_OUR_OPTIONS,
        f"--tool={tool}",
        f"--max-threads={_MOST_THREADS}",
        "--vgdb=no",
        *_EXACT_REGISTERS,
        f"--log-file={pattern_in(folder, 'log')}",
        *options,
    ]


def pattern_in(folder: Path, name: str) -> str:
    """A file for each process."""
    return f"{str(folder).replace('%', '%%')}/{name}.%p"


def check_can_run(program: str) -> None:
    if (path := shutil.which(program)) and Path(path).stat().st_mode & (
        stat.S_ISUID | stat.S_ISGID
    ):
        raise InputError(f"Cannot simulate it: {_cannot_run_setuid(path)}.")


def _cannot_run_setuid(path: str) -> str:
    return (
        f"{path} gains rights as it starts (setuid, setgid or setcap), which Valgrind cannot "
        "allow. Use a plain copy of it, as a user who has those rights"
    )


def trouble(folder: Path) -> str:
    """What Valgrind's logs say went wrong, if anything."""
    said = "".join(log.read_text(errors="replace") for log in folder.glob("log.*"))
    if found := re.search(r"unhandled instruction bytes: (\w+)", said):
        which = "AVX-512" if found[1] == "0x62" else "an instruction"
        return f"it uses {which} that Valgrind cannot run. Build it for AVX2 (-march=x86-64-v3)"
    if "disInstr(arm64): unhandled instruction" in said:
        return (
            "it uses an instruction that Valgrind cannot run, such as one of SVE. "
            "Build it for plain Armv8 (-march=armv8-a)"
        )
    if "Max number of threads is too low" in said:
        return (
            f"one of its processes has over {_MOST_THREADS:,} threads at once, "
            "which is more than can be simulated. Give it fewer"
        )
    if re.search("exec as another user|can not open cache simulation output file", said):
        return (
            "it changes to another user, where Valgrind cannot follow it. "
            "Run perfprint as that user, and start the program directly"
        )
    if found := re.search(r"Can't execute setuid\S* executable: (.+)", said):
        return _cannot_run_setuid(found[1])
    found = re.search(r"^(?:==\d+== )?[vV]algrind: +(.+)", said, re.M)
    return f"Valgrind stopped: {found[1].strip().rstrip('.')}" if found else ""


def trial(wrapper: list[str], folder: Path, has_counted: Callable[[], bool]) -> Reason | None:
    """Why a simulator, with its logs in `folder`, cannot count even the program `true`."""
    try:
        done = subprocess.run(
            [*wrapper, "true"], capture_output=True, text=True, errors="replace", timeout=_PATIENCE
        )
        if not done.returncode and has_counted():
            return None
        cause = trouble(folder) or done.stderr.strip().partition("\n")[0] or "it counted nothing"
    except subprocess.TimeoutExpired:
        cause = f"it was still running after {_PATIENCE} s"
    remedy = "Try a newer Valgrind, such as conda-forge's"
    return Reason("trial_failed", f"a trial on the program `true` failed: {cause}", remedy)
