"""Control groups, v1 or v2: finding one by name, and the limits that they put on this process."""

import re
from contextlib import suppress
from pathlib import Path

from extractors.base.errors import InputError, abridged, quoted
from extractors.base.files import system_text

MOUNT = "sys/fs/cgroup"
DEEPEST = 6  # levels below the mount at which a container or a pod is looked for
MONITOR = "conmon"  # CRI-O's and Podman's helper, whose own group also has the container's id
_CONTAINER = re.compile(r"(?:[\w-]+://)?([\da-f]{12,64})")
_POD = re.compile(r"(?:pod)?([\da-f]{8}(?:[-_][\da-f]{4}){3}[-_][\da-f]{12})")
_USUAL_MOUNT = re.compile(rf"^/{MOUNT}(/unified|/perf_event)?(/|$)")


def perf_mounts() -> list[Path]:
    """The hierarchy that perf events follow: version 1's own if it is mounted, else version 2."""
    mounts = [line.split() for line in system_text(Path("/proc/mounts")).splitlines()]
    own = [each[1] for each in mounts if each[2] == "cgroup" and "perf_event" in each[3].split(",")]
    return [*map(Path, own or [each[1] for each in mounts if each[2] == "cgroup2"])]


def without_mount(name: str) -> str:
    return _USUAL_MOUNT.sub("", name) or "/"


def pattern_of_id(name: str) -> str | None:
    """For a container's id or a pod's uid, a glob for the name of its folder."""
    if pod := _POD.fullmatch(name.lower()):
        return f"*pod{re.sub('[-_]', '[-_]', pod[1])}*"  # systemd writes underscores
    container = _CONTAINER.fullmatch(name.lower())
    return f"*{container[1]}*" if container else None


def find(name: str) -> Path:
    """By its path, with or without the mount, by a container's id, or by a pod's uid."""
    mounts = perf_mounts()
    for mount in mounts:
        for folder in (Path(name), mount / without_mount(name).lstrip("/")):
            with suppress(OSError, ValueError):
                if folder.resolve().is_relative_to(mount) and folder.is_dir():
                    return folder.resolve()
    if mounts and (pattern := pattern_of_id(name)):
        below = (each for n in range(DEEPEST) for each in mounts[0].glob("*/" * n + pattern))
        found = sorted(each for each in below if each.is_dir() and MONITOR not in each.name)
        if len(found) == 1:
            return found[0]
        if found:
            listed = abridged(map(str, found), 3)
            raise InputError(f"Several cgroups have the id {name}: {listed}. Give one's path.")
        raise InputError(f"No container or pod on this host has the id {name}. Run on its node.")
    where = f"under {mounts[0]}" if mounts else "here, where none is mounted for perf events"
    raise InputError(f"There is no cgroup {quoted(name, 200)} {where}. See /proc/PID/cgroup.")


def folders(controller: str, root: Path) -> list[Path]:
    """This process's group and its ancestors, any of which may hold the limit that binds."""
    found = []
    for line in system_text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        found += [root / MOUNT / controllers / part for part in (own, *own.parents)]
    return [folder for folder in found if folder.is_dir()]


def memory_room(root: Path) -> int | None:
    """Bytes that can still be allocated, given that idle page cache would be dropped."""
    rooms = []
    for folder in folders("memory", root):
        limit = system_text(folder / "memory.max") or system_text(folder / "memory.limit_in_bytes")
        if limit.isdigit():
            used = system_text(folder / "memory.current") or system_text(
                folder / "memory.usage_in_bytes"
            )
            idle = _statistic(folder / "memory.stat", "(?:total_)?inactive_file")
            rooms.append(max(0, int(limit) - int(used or 0) + idle))
    return min(rooms, default=None)


def throttled_periods(cpu_folders: list[Path]) -> int:
    return sum(_statistic(folder / "cpu.stat", "nr_throttled") for folder in cpu_folders)


def _statistic(path: Path, name: str) -> int:
    return max(map(int, re.findall(rf"^{name} (\d+)", system_text(path), re.MULTILINE)), default=0)
