"""Where the shipped files and the user's cache are."""

import os
import stat
import tempfile
from pathlib import Path

from extractors.base.errors import HostError

_PACKAGE = Path(__file__).parent.parent
# A wheel holds these inside the package; a checkout, beside it.
_ROOT = _PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent

CONFIGS = _ROOT / "configs"
MICROBENCH = _ROOT / "microbench"


def shipped(folder: str) -> dict[str, Path]:
    """The built-in sweeps, spaces or event tables, by name."""
    return {path.stem: path for path in sorted((CONFIGS / folder).glob("*.yaml"))}


def _xdg(variable: str, fallback: str) -> Path:
    return Path(os.environ.get(variable) or os.path.expanduser(fallback)) / "perfprint"  # noqa: PTH111


def user_configs() -> Path:
    return _xdg("XDG_CONFIG_HOME", "~/.config")


def cache(section: str) -> Path:
    """A writable folder for things that can be made again."""
    chosen = os.environ.get("PERFPRINT_CACHE")
    folder = (Path(chosen) if chosen else _xdg("XDG_CACHE_HOME", "~/.cache")) / section
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder.absolute()
    except OSError:
        pass
    if chosen:
        raise HostError(f"Cannot write to {folder}. Point PERFPRINT_CACHE at a writable folder.")
    return _private_temporary(section)


def _private_temporary(section: str) -> Path:
    """For accounts with no home. Programs are run from here, so nobody else may write to it."""
    root = Path(tempfile.gettempdir()) / f"perfprint-{os.getuid()}"
    root.mkdir(mode=0o700, exist_ok=True)
    status = root.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise HostError(f"{root} is not private. Point PERFPRINT_CACHE at a folder of your own.")
    (root / section).mkdir(exist_ok=True)
    return root / section
