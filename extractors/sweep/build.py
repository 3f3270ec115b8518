"""Compiles the harness and kernels for this CPU, once for each source, compiler and flags."""

import hashlib
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path

from pydantic import BaseModel

from extractors import files, host, paths
from extractors.errors import HostError, InputError, choices, quoted

FLAGS = ["-std=gnu11", "-O2", "-D_GNU_SOURCE", "-pthread", "-falign-loops=32"]
# For each architecture: the flags of each instruction set, and the CPU feature that it needs.
ISAS = {
    "x86_64": {
        "avx512": (["-mavx512f", "-mfma"], "avx512f"),
        "avx2": (["-mavx2", "-mfma"], "avx2"),
        "sse2": (["-msse2"], "sse2"),
    },
    "aarch64": {"neon": (["-march=armv8-a+simd"], "asimd")},
}
_TIMEOUT_SECONDS = 300
_CHECK_THE_COMPILER = "Check CC and CFLAGS, and that the C library's headers are installed"
_INSTALL = (
    "Install gcc or clang (Debian: apt install build-essential), point CC at one, "
    "or pip install 'perfprint[cc]'."
)


class Build(BaseModel):
    compiler: str
    flags: list[str]
    isa: str
    binary: Path
    arguments: list[str] = []

    @property
    def command(self) -> list[str]:
        return [str(self.binary), *self.arguments]


def find_compiler() -> list[str]:
    if chosen := os.environ.get("CC", "").strip():
        command = _words("CC", chosen)
        if not shutil.which(command[0]):
            raise HostError(
                f"CC names the C compiler {quoted(command[0])}, which is not here. {_INSTALL}"
            )
        return command
    if found := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None):
        return [found]
    if (zig := importlib.util.find_spec("ziglang")) and zig.origin:
        # Left to itself zig targets this CPU, and the build for Valgrind must stay narrower.
        return [str(Path(zig.origin).with_name("zig")), "cc", "-mcpu=baseline"]
    raise HostError(
        f"No C compiler was found, and the kernels are compiled on the host. {_INSTALL}"
    )


def _words(variable: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"Cannot read {variable}: {error}. Check its quotes.") from None


def user_flags() -> list[str]:
    return _words("CFLAGS", os.environ.get("CFLAGS", ""))


def supported_isas() -> list[str]:
    """Widest first."""
    if platform.machine() not in ISAS:
        raise HostError(f"The kernels run on x86-64 and aarch64, not on {platform.machine()}.")
    info = host.cpuinfo()
    features = (info.get("flags") or info.get("Features") or "").split()
    options = ISAS[platform.machine()]
    return [isa for isa, (_, needs) in options.items() if needs in features] or [list(options)[-1]]


def build(isa: str | None = None) -> Build:
    supported = supported_isas()
    isa = (isa or supported[0]).lower()
    if isa not in supported:
        raise InputError(f"This CPU does not run {quoted(isa)}. {choices(isa, supported)}")
    flags = ISAS[platform.machine()][isa][0] + user_flags()
    return compile_harness(find_compiler(), flags, isa)


def build_for_simulator() -> Build:
    """Valgrind has no AVX-512, so a user's -march is left out too."""
    isa = next(isa for isa in supported_isas() if isa != "avx512")
    return compile_harness(find_compiler(), [*ISAS[platform.machine()][isa][0], "-DSIMULATED"], isa)


def can_switch_simulator(binary: Path) -> bool:
    return b"switches the simulator" in binary.read_bytes()


def compile_harness(compiler: list[str], flags: list[str], isa: str) -> Build:
    command = [*compiler, *FLAGS, *flags]
    sources = sorted([*paths.MICROBENCH.glob("harness/*.c"), *paths.MICROBENCH.glob("kernels/*.c")])
    steps = {source: [*command, f"-I{paths.MICROBENCH / 'harness'}"] for source in sources}
    return compile_program(isa, steps, command, [], _CHECK_THE_COMPILER)


def compile_program(
    isa: str, steps: dict[Path, list[str]], linker: list[str], libraries: list[str], advice: str
) -> Build:
    """`steps` gives each source's compile command. `advice` ends the message if one fails."""
    program = [*takewhile(lambda word: not word.startswith("-"), linker)]
    versions = _run([*program, "--version"], advice).splitlines() or program
    identity = [
        versions,
        linker,
        [*steps.values()],
        host.cpuinfo().get("model name"),
        platform.libc_ver(),
    ]
    digest = hashlib.sha256(repr(identity).encode())
    for folder in sorted({source.parent for source in steps}):
        for source in sorted(folder.iterdir()):
            digest.update(source.name.encode() + source.read_bytes())
    binary = paths.cache("build") / f"harness-{isa}-{digest.hexdigest()[:20]}"
    if not (binary.is_file() and binary.stat().st_size and os.access(binary, os.X_OK)):
        try:
            _compile(steps, linker, libraries, binary, advice)
        except OSError as error:
            raise files.unwritable(binary.parent, error) from None
    version = next((line for line in versions if re.search(r"\d+\.\d+", line)), versions[0])
    return Build(compiler=version, flags=linker[len(program) :], isa=isa, binary=binary)


def _compile(
    steps: dict[Path, list[str]], linker: list[str], libraries: list[str], binary: Path, advice: str
) -> None:
    with tempfile.TemporaryDirectory(dir=binary.parent) as scratch:
        objects = {source: f"{scratch}/{source.stem}.o" for source in steps}
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(
                pool.map(lambda s: _run([*steps[s], "-c", str(s), "-o", objects[s]], advice), steps)
            )
        linked = Path(scratch) / "harness"
        _run([*linker, *objects.values(), *libraries, "-o", str(linked)], advice)
        if not linked.exists():
            raise HostError(f"{linker[0]} made no program. {_INSTALL}")
        linked.replace(binary)  # atomic, so sweeps that start together can both build


def _run(command: list[str], advice: str) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env={"HIP_PLATFORM": "amd", **os.environ},  # or hipcc prefers an nvcc that it finds
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HostError(f"Cannot run the C compiler {command[0]}: {error}. {_INSTALL}") from None
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        first = next((line for line in lines if "error" in line.lower()), lines[0])
        raise HostError(f"The kernels did not compile with {command[0]}: {first[:300]}. {advice}.")
    return done.stdout
