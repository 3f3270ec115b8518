"""The limits that control groups, v1 or v2, put on this process."""

import re
from pathlib import Path

from extractors.files import system_text

MOUNT = "sys/fs/cgroup"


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
