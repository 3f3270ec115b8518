"""Driving likwid-bench."""

import re
import statistics

from benchmarks.common import output_of


def variants(pattern: str) -> list[str]:
    listed = output_of(["likwid-bench", "-a"])
    return [name for name in re.findall(r"^(\w+) - ", listed, re.M) if re.fullmatch(pattern, name)]


def rate(test: str, size: int, threads: int, passes: int | None, unit: str = "MByte") -> float:
    """In units of 1e9; zero for a variant that this CPU cannot run."""
    length = ["-i", str(passes)] if passes else []
    group = f"N:{round(size / 1000)}kB:{threads}"
    printed = output_of(["likwid-bench", "-t", test, "-W", group, *length], check=False)
    found = re.search(rf"^{unit}/s:\s*([\d.]+)", printed, re.M)
    return float(found[1]) / 1000 if found else 0.0


def best(pattern: str, size: int, threads: int, passes: int, unit: str = "MByte") -> str:
    """Every variant runs once, and the three fastest twice more."""
    rates = {name: [rate(name, size, threads, passes, unit)] for name in variants(pattern)}
    finalists = sorted(rates, key=lambda name: rates[name])[-3:]
    for name in finalists * 2:
        rates[name].append(rate(name, size, threads, passes, unit))
    return max(finalists, key=lambda name: statistics.median(rates[name]))
