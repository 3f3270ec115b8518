"""Reads a module in a child process: MLIR aborts on some input, and starts threads of its own."""

import importlib.util
import pickle
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from extractors.base import caller, files, processes
from extractors.base.errors import HostError, InputError, PerfprintError
from extractors.graph.program import HOW_TO_SAVE, Program

MAX_BYTES = 256 << 20
_TIMEOUT_SECONDS = 600
_OLDEST = (0, 10, 2)  # as in pyproject.toml
# Not multiprocessing, whose child would run the calling script again.
_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_BYTECODE = "MLïR"
_INSTALL = "Install the extra: pip install 'perfprint[graph]'" + (
    ", which needs Python 3.11 or newer." if sys.version_info < (3, 11) else "."
)


def read(path: Path, extents: Mapping[str, int]) -> Program:
    if not importlib.util.find_spec("jaxlib"):
        raise InputError(f"graph reads MLIR with jaxlib, which is not here. {_INSTALL}")
    text = files.read_text(path, MAX_BYTES)
    if text.startswith(_BYTECODE):
        raise InputError(f"{path} is MLIR bytecode, and graph reads text. {HOW_TO_SAVE}.")

    request = pickle.dumps((caller.current(), text, str(path), extents))
    command = [sys.executable, "-I", "-c", _CHILD, *sys.path]
    try:
        done = subprocess.run(command, input=request, capture_output=True, timeout=_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise HostError(
            f"{path}: jaxlib took over {_TIMEOUT_SECONDS} s. Lower less at once."
        ) from None
    if done.returncode:
        raise HostError(
            f"{path}: jaxlib {processes.fate(done.returncode)} while reading it. The module "
            "may be nested too deeply, or be from another JAX: install the jaxlib that lowered it."
        )
    answer: Program | PerfprintError = pickle.loads(done.stdout)
    if isinstance(answer, PerfprintError):
        raise answer
    return answer


def serve() -> None:
    sender, text, name, extents = pickle.load(sys.stdin.buffer)
    with caller.called_by(sender):
        pickle.dump(_load(text, name, extents), sys.stdout.buffer)


def _load(text: str, name: str, extents: Mapping[str, int]) -> Program | PerfprintError:
    try:
        from jaxlib import version

        if version.__version_info__[:3] < _OLDEST:
            raise ImportError(f"it is {version.__version__}")
        from extractors.graph.mlir.module import load

        return load(text, name, extents)
    except PerfprintError as error:
        return error
    except ImportError as error:
        return InputError(f"This jaxlib is too old, or broken: {error}. {_INSTALL}")
    except Exception as error:
        return HostError(f"{name}: jaxlib could not process it: {error!r:.300}.")
