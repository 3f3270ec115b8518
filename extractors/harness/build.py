"""Compiles the harness and kernels for this CPU, once for each source, compiler and flags."""

import functools
import hashlib
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from extractors import files, host, paths
from extractors.errors import HostError, InputError, choices, quoted
from extractors.kernels.einsum.plan import Code
from extractors.kernels.einsum.source import generate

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
_FOLDERS = ("kernels", "harness", "einsum")
_GENERATED = "generated"
_TIMEOUT_SECONDS = 300
_CHECK_THE_COMPILER = "Check CC and CFLAGS, and that the C library's headers are installed"
_INSTALL = (
    "Install gcc or clang (Debian: apt install build-essential), point CC at one, "
    "or pip install 'perfprint[cc]'."
)


class Vectors(NamedTuple):
    lanes: int  # floats
    registers: int


_VECTORS = {
    "avx512": Vectors(16, 32),
    "avx2": Vectors(8, 16),
    "sse2": Vectors(4, 16),
    "neon": Vectors(4, 32),
}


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


def _chosen(isa: str | None) -> str:
    supported = supported_isas()
    isa = (isa or supported[0]).lower()
    if isa not in supported:
        raise InputError(f"This CPU does not run {quoted(isa)}. {choices(isa, supported)}")
    return isa


@functools.cache
def vectors_of(isa: str | None) -> Vectors:
    """Given none, the widest that this CPU has."""
    return _VECTORS.get((isa or "").lower()) or _VECTORS[_chosen(isa)]


def build(isa: str | None = None, codes: Sequence[Code] = ()) -> Build:
    isa = _chosen(isa)
    flags = ISAS[platform.machine()][isa][0] + user_flags()
    return compile_harness(find_compiler(), flags, isa, codes)


def simulated_isa() -> str:
    return next(isa for isa in supported_isas() if isa != "avx512")


def build_for_simulator(codes: Sequence[Code] = ()) -> Build:
    """Valgrind has no AVX-512, so a user's -march is left out too."""
    isa = simulated_isa()
    flags = [*ISAS[platform.machine()][isa][0], "-DSIMULATED"]
    return compile_harness(find_compiler(), flags, isa, codes)


def can_switch_simulator(binary: Path) -> bool:
    return b"switches the simulator" in binary.read_bytes()


def compile_harness(
    compiler: list[str], flags: list[str], isa: str, codes: Sequence[Code] = ()
) -> Build:
    command = [*compiler, *FLAGS, *flags]
    sources = [path for name in _FOLDERS for path in sorted(paths.MICROBENCH.glob(f"{name}/*.c"))]
    include = f"-I{paths.MICROBENCH / 'harness'}"
    steps = {source: [*command, include] for source in [*map(generated, codes), *sources]}
    return compile_program(isa, steps, command, [], _CHECK_THE_COMPILER)


def generated(code: Code) -> Path:
    """Named for its content, and kept where a user can read it."""
    text = generate(code)
    path = paths.cache(_GENERATED) / f"einsum-{_digest(text)}.c"
    if files.system_text(path) != text.strip():
        files.replace(path, text)
    return path


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def compile_program(
    isa: str, steps: dict[Path, list[str]], linker: list[str], libraries: list[str], advice: str
) -> Build:
    """`steps` gives each source's compile command. `advice` ends the message if one fails.

    Objects are cached too, so that one more generated file costs only its own compilation.
    """
    program = [*takewhile(lambda word: not word.startswith("-"), linker)]
    versions = _run([*program, "--version"], advice).splitlines() or program
    folders = {source.parent for source in steps if source.parent.name != _GENERATED}
    shipped = sorted(path for folder in folders for path in folder.iterdir() if path.is_file())
    identity = _digest(
        versions,
        host.cpuinfo().get("model name"),
        platform.libc_ver(),
        [(path.name, path.read_bytes()) for path in shipped],
    )
    names = {source: _digest(identity, source, command) for source, command in steps.items()}
    binary = paths.cache("build") / f"harness-{isa}-{_digest(linker, sorted(names.values()))}"
    if not (_is_made(binary) and os.access(binary, os.X_OK)):
        objects = {source: paths.cache("objects") / f"{name}.o" for source, name in names.items()}
        commands = {
            objects[source]: [*command, "-c", str(source)]
            for source, command in steps.items()
            if not _is_made(objects[source])
        }
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda path: _make(path, commands[path], advice), commands))
        try:
            _make(binary, [*linker, *map(str, objects.values()), *libraries], advice)
        except HostError:
            for path in objects.values():  # in case a damaged one is the cause
                path.unlink(missing_ok=True)
            raise
    version = next((line for line in versions if re.search(r"\d+\.\d+", line)), versions[0])
    return Build(compiler=version, flags=linker[len(program) :], isa=isa, binary=binary)


def _is_made(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _make(target: Path, command: list[str], advice: str) -> None:
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch) / target.name
            _run([*command, "-o", str(draft)], advice)
            if not draft.exists():
                raise HostError(f"{command[0]} made no program. {_INSTALL}")
            draft.replace(target)  # atomic, so sweeps that start together can both build
    except OSError as error:
        raise files.unwritable(target.parent, error) from None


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
