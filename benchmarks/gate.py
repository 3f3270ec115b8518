"""How often `report --check` is right: it should pass unchanged programs, and fail worse ones.

python -m benchmarks.gate
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks import common, programs

RUNS = int(os.environ.get("RUNS", "20"))
EXAMPLE = Path(__file__).parent.parent / "examples/service/service.c"
_SIMULATE = ("record", "--counters", "simulate", "--llc-size", "8MiB")
_VERDICTS = ("pass", "fail", "cannot tell")  # by exit status


@contextmanager
def _busy_loops(count: int) -> Iterator[None]:
    loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def _record(name: str, arguments: Sequence[str], **variables: str) -> str:
    command = [*common.PERFPRINT, *_SIMULATE, "-o", name, *arguments]
    subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
    return name


def _verdict(baseline: str, later: str) -> str:
    command = [*common.PERFPRINT, "report", baseline, later, "--check"]
    return _VERDICTS[subprocess.run(command, capture_output=True).returncode]


def _unchanged(name: str, arguments: Sequence[str], runs: int) -> None:
    """Each run has a larger environment than the last, and up to two busy loops beside it."""
    baseline, verdicts = _record(name, arguments), []
    for run in range(runs):
        variables = {f"RUNNER_{number}": "x" * 17 * number for number in range(run + 1)}
        with _busy_loops(run % 3):
            verdicts.append(_verdict(baseline, _record(f"{name}{run}", arguments, **variables)))
    common.row(f"{name}, unchanged", *(verdicts.count(verdict) for verdict in _VERDICTS))


def example() -> None:
    common.require("cc", "valgrind")
    common.output_of(["cc", "-O2", "-o", "service", EXAMPLE])
    arguments = ["--requests", "40000", "--", "./service"]
    common.start_table("Program", *_VERDICTS)
    _unchanged("example", arguments, RUNS)
    heavier = _record("heavier", arguments, READS="48")
    for case, pair in {"reads more": ("example", heavier), "less": (heavier, "example")}.items():
        given = _verdict(*pair)
        common.row(f"example, {case}", *(int(given == verdict) for verdict in _VERDICTS))


def redis() -> None:
    common.require("redis-server", "redis-benchmark", "valgrind")
    common.start_table("Program", *_VERDICTS)
    _unchanged("redis", programs.redis(), max(1, RUNS // 4))


if __name__ == "__main__":
    common.run_parts(__doc__, example, redis)
