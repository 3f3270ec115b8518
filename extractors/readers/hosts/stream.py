"""McCalpin's STREAM: the triad's rate, for each thread count in the file."""

import re
from typing import Any

from extractors.host_figures import timed_curve
from extractors.readers import numbers
from extractors.readers.source import Source

_CLUE = re.compile(r"STREAM version|^[ \t]*Function\s+(Best )?Rate", re.I | re.M)
_START = re.compile(r"\s*(STREAM version|Array size)", re.I)
_THREADS = re.compile(r"\s*Number of Threads (?:counted|requested) *= *([1-9]\d{0,3})\b", re.I)
_MEMORY = re.compile(r"\s*Total memory required *= *(\d{1,12})", re.I)
_TRIAD = re.compile(r"\s*Triad:\s+(\d{1,12}(?:[.,]\d+)?)\s+\d", re.I)
_FAILED = re.compile(r"\s*Failed Validation", re.I)
# STREAM asks for arrays of four times the caches. A core seldom has over 4 MiB of cache, and
# a lone one seldom gets over 32.
_ENOUGH_MIB_A_THREAD, _ENOUGH_MIB = 16, 128


def recognises(text: str) -> bool:
    return bool(_CLUE.search(text))


def read(source: Source) -> dict[str, Any]:
    rates: dict[int, float] = {}
    threads, mib, notes = 0, None, []
    for line in source.lines():
        if _START.match(line):
            threads, mib = 1, None  # a build without OpenMP prints no thread count
        elif found := _THREADS.match(line):
            threads = int(found[1])
        elif found := _MEMORY.match(line):
            mib = int(found[1])
        elif _FAILED.match(line):
            raise source.error("STREAM failed its own check. Run it again")
        elif found := _TRIAD.match(line):
            rates[threads] = max(rates.get(threads, 0), numbers.decimal(found[1]) / 1000)
            if mib is not None and mib < max(_ENOUGH_MIB, _ENOUGH_MIB_A_THREAD * threads):
                notes = [
                    f"STREAM's arrays, {mib} MiB in all, may partly fit the caches, which would "
                    "overstate DRAM's bandwidth. Raise STREAM_ARRAY_SIZE."
                ]
    doubts = {"notes": notes, "uncertainty": {"dram_gbps": 0.8}} if notes else {}
    if 0 in rates:  # only its last table was kept
        unknown = "STREAM's thread count is not in the file, so it is taken to have used them all."
        return {"dram_gbps": max(rates.values()), "notes": [unknown]}
    return {"bandwidth": timed_curve(rates)} | doubts if rates else {}
