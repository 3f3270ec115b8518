"""Builds perfprint's Valgrind tool, against the Valgrind that is installed."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from string import Template

from extractors.base import files, paths
from extractors.base.errors import HostError
from extractors.base.reasons import Reason
from extractors.sources.harness import build

NAME = "perfprint"
SOURCES = paths.MICROBENCH / "simulator"
# A tool has no C library, and is loaded at a fixed address below the program.
FLAGS = ["-std=gnu11", "-O2", "-fno-strict-aliasing"]
FLAGS += ["-fno-stack-protector", "-fno-builtin", "-fno-pie"]
_LINK_FLAGS = ["-static", "-no-pie", "-nostdlib", "-Wl,-u,_start"]
_INSTALL = (
    "On Fedora, dnf install valgrind-tools-devel. RHEL and its relatives do not package them: "
    "put conda-forge's valgrind first on the PATH"
)


def folder(valgrind_version: str) -> Path:
    """Builds the tool, and returns its folder, for VALGRIND_LIB. Raises HostError."""
    install = installation()
    platform, libraries = install["platform"], Path(install["libdir"]) / "valgrind"
    compiler = build.find_compiler()
    command = [*compiler, *FLAGS, *platform_flags(install), f'-DFOR_VERSION="{valgrind_version}"']
    archives = [libraries / f"lib{name}-{platform}.a" for name in ("coregrind", "vex", "gcc-sup")]
    # zig's linker has another name for the address, and its own stand-in for libgcc.
    is_zig = any(Path(word).name.startswith("zig") for word in compiler)
    address_option = "--image-base" if is_zig else "-Ttext-segment"
    built = build.compile_program(
        "simulator",
        dict.fromkeys(sorted(SOURCES.glob("*.c")), command),
        [*compiler, *_LINK_FLAGS, f"-Wl,{address_option}={install['valt_load_address']}"],
        [
            "-Wl,--start-group",
            *(str(archive) for archive in archives if archive.exists()),
            "-rtlib=compiler-rt" if is_zig else "-lgcc",
            "-Wl,--end-group",
        ],
        "Point CC at gcc or clang",
        "The built-in simulator",
    )
    links = {f"{NAME}-{platform}": built.binary} | _runtime_files(install)
    place = paths.cache(f"simulator/{built.binary.name}")
    for name, target in links.items():
        with suppress(FileExistsError):
            (place / name).symlink_to(os.path.relpath(target.resolve(), place.resolve()))
    return place


def _description() -> str:
    """The valgrind.pc that belongs to the `valgrind` on the PATH, if there is one."""
    prefix = Path(shutil.which("valgrind") or "/usr/bin/valgrind").resolve().parent.parent
    places = ("lib*/pkgconfig/valgrind.pc", "lib/*/pkgconfig/valgrind.pc")
    return next((files.system_text(path) for place in places for path in prefix.glob(place)), "")


def installation() -> dict[str, str]:
    """Valgrind's folders, platform and load address, under pkg-config's names."""
    variables: dict[str, str] = {}
    for name, value in re.findall(r"^(\w+)=(.*)", _description(), re.M):
        variables[name] = Template(value).safe_substitute(variables)
    if not (variables and Path(variables["includedir"], "pub_tool_tooliface.h").exists()):
        what = "the built-in simulator needs Valgrind's headers and libraries, which are missing"
        raise HostError(Reason("no_headers", what, _INSTALL))
    return variables


def platform_flags(install: dict[str, str]) -> list[str]:
    arch = install["arch"]
    macros = [f"VGA_{arch}", "VGO_linux", f"VGP_{arch}_linux", f"VGPV_{arch}_linux_vanilla"]
    return ["-isystem", install["includedir"], *(f"-D{name}=1" for name in macros)]


def _runtime_files(install: dict[str, str]) -> dict[str, Path]:
    """What Valgrind expects beside any tool."""
    names = (f"vgpreload_core-{install['platform']}.so", "default.supp")
    for parent in (Path(install["prefix"], "libexec"), Path(install["libdir"])):
        if (parent / "valgrind" / names[0]).exists():
            return {name: parent / "valgrind" / name for name in names}
    raise HostError(Reason("no_headers", f"Valgrind's {names[0]} is missing", "Reinstall Valgrind"))
