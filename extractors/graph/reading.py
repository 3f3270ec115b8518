"""Reads a module in a child process: MLIR aborts on some input, and starts threads of its own."""

import importlib.util
import multiprocessing
import os
import sys
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path

from extractors import files, processes
from extractors.errors import HostError, InputError, PerfprintError
from extractors.graph.program import Program

MAX_BYTES = 256 << 20
_TIMEOUT_SECONDS = 600
_OLDEST = (0, 10, 2)  # as in pyproject.toml
_BYTECODE = "MLïR"
_INSTALL = "Install the extra: pip install 'perfprint[graph]'" + (
    ", which needs Python 3.11 or newer." if sys.version_info < (3, 11) else "."
)
HOW_TO_SAVE = "Save it from jax.jit(f).lower(...).as_text()"


def read(path: Path, extents: Mapping[str, int]) -> Program:
    if not importlib.util.find_spec("jaxlib"):
        raise InputError(f"graph reads MLIR with jaxlib, which is not here. {_INSTALL}")
    text = files.read_text(path, MAX_BYTES)
    if text.startswith(_BYTECODE):
        raise InputError(f"{path} is MLIR bytecode, and graph reads text. {HOW_TO_SAVE}.")

    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(theirs, text, str(path), extents), daemon=True)
    child.start()
    theirs.close()
    try:
        if not ours.poll(_TIMEOUT_SECONDS):
            raise HostError(f"{path}: jaxlib took over {_TIMEOUT_SECONDS} s. Lower less at once.")
        answer: Program | PerfprintError = ours.recv()
    except EOFError:
        child.join()
        raise HostError(
            f"{path}: jaxlib {processes.fate(child.exitcode or 0)} while reading it. The module "
            "may be nested too deeply, or be from another JAX: install the jaxlib that lowered it."
        ) from None
    finally:
        child.kill()
        child.join()
        ours.close()
    if isinstance(answer, PerfprintError):
        raise answer
    return answer


def _serve(parent: Connection, text: str, name: str, extents: Mapping[str, int]) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # LLVM's stack dumps
    try:
        from jaxlib import version

        if version.__version_info__[:3] < _OLDEST:
            raise ImportError(f"it is {version.__version__}")
        from extractors.graph.mlir.module import load

        parent.send(load(text, name, extents))
    except PerfprintError as error:
        parent.send(error)
    except ImportError as error:
        parent.send(InputError(f"This jaxlib is too old, or broken: {error}. {_INSTALL}"))
    except Exception as error:
        parent.send(HostError(f"{name}: jaxlib could not process it: {error!r:.300}."))
