"""Running the tools under comparison, and printing interleaved ratios."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from extractors.model import host

PERFPRINT = (sys.executable, "-m", "extractors")


def require(*programs: str) -> None:
    if absent := [name for name in programs if not shutil.which(name)]:
        sys.exit(f"This benchmark needs {', '.join(absent)}.")


def output_of(command: Sequence[str | Path], check: bool = True) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if check and done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def perfprint(command: str, *arguments: str | Path) -> Any:
    return json.loads(output_of([*PERFPRINT, command, "--json", *arguments]))


def stored(command: str, *arguments: str | Path) -> Any:
    """The JSON of a perfprint command that stores a run, which is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        return perfprint(command, "-o", folder, *arguments)


def interleaved(
    ours: Callable[[], float], theirs: Callable[[], float], pairs: int
) -> tuple[float, float, list[float]]:
    """Both medians, and each pair's ratio. The two take turns to go first."""
    results = []
    for turn in range(pairs):
        if turn % 2:
            results.append((ours(), theirs()))
        else:
            peer = theirs()
            results.append((ours(), peer))
    own, peers = zip(*results, strict=True)
    return statistics.median(own), statistics.median(peers), [a / b for a, b in results]


def ratio_text(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def start_table(*columns: str) -> None:
    here = host.detect()
    print(f"\n{here.processor.name}, {len(here.cpus)} CPUs, Linux {here.kernel}\n")
    row(*columns)
    row(*("---" for _ in columns))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def run_parts(description: str, *parts: Callable[[], None]) -> None:
    """Each in an empty folder of its own."""
    by_name = {each.__name__: each for each in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=by_name)
    only = parser.parse_args().only
    # Python's dictionaries must be laid out alike in every run that is compared.
    os.environ |= {"PYTHONPATH": str(Path(__file__).parent.parent), "PYTHONHASHSEED": "0"}
    for name in [only] if only else by_name:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            by_name[name]()


def pairs(usual: int) -> int:
    return int(os.environ.get("PAIRS", usual))
