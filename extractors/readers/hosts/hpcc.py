"""HPC Challenge's STREAM. Its rates are for one process: beside all the others, and alone."""

import re
from collections import defaultdict
from typing import Any

from extractors.readers import numbers
from extractors.readers.hosts import triad
from extractors.readers.hosts.printed import FAILED_VALIDATION, NUMBER, UNIT, bytes_in, whole_lines
from extractors.readers.hosts.triad import TriadRun
from extractors.readers.source import TraceFile

_SIGN = re.compile(r"(Star|Single)STREAM|(Average|Single STREAM) Triad GB/s", re.I)
_KERNELS = ("copy", "scale", "triad")
_SECTION = re.compile(r"\s*Begin of (\w+) section", re.I)
_TABLE_ROW = re.compile(rf"\s*(Copy|Scale|Triad): *{NUMBER}", re.I)
_RATE = re.compile(
    rf"\s*(Average |StarSTREAM_|Single ?STREAM[ _])(Copy|Scale|Triad)(?: GB/s +|=){NUMBER}", re.I
)
_COUNT = re.compile(
    r"\s*(?:(CommWorldProcs)|STREAM_Threads|Number of Threads \w+) *= *([1-9]\d{0,5})\b", re.I
)
_MEMORY = re.compile(rf"\s*Total memory required *= *{NUMBER} *{UNIT}", re.I)
_FAILED = re.compile(r"\s*Failed Validation on array", re.I)
_NO_RANKS = (
    "HPC Challenge's StarSTREAM rate is for each process, and the file does not say how many ran. "
    "Include its summary, with the line CommWorldProcs"
)

recognises = _SIGN.search


def read(source: TraceFile) -> dict[str, Any]:
    notes: list[str] = []
    reports = _reports(source, notes)
    runs = [run for report in reports for run in _runs(report)]
    if any(report["star triad"] and not report["ranks"] for report in reports):
        if not runs:
            raise source.error(_NO_RANKS)
        notes.append(f"{_NO_RANKS}.")
    if not runs:
        raise source.error("HPC Challenge's output has no rate for Triad. Give all of hpccoutf.txt")
    return triad.figures_of(runs, "HPC Challenge", notes)


def _reports(source: TraceFile, notes: list[str]) -> list[dict[str, float]]:
    """The figures of each run that was appended to the file, with zero for those it lacks."""
    reports: list[dict[str, float]] = [defaultdict(float)]
    mode = "star"
    for line in whole_lines(source, notes):
        section, count = _SECTION.match(line), _COUNT.match(line)
        if section:
            mode = section[1].lower().removesuffix("stream")
        if reports[-1]["ranks"] and (section or (count and count[1])):  # past a summary
            reports.append(defaultdict(float))
        report = reports[-1]
        if count:
            report["ranks" if count[1] else "threads"] = int(count[2])
        elif match := _TABLE_ROW.match(line):
            report[f"{mode} {match[1].lower()}"] = numbers.decimal(match[2])
        elif match := _RATE.match(line):
            which = "single" if match[1].lower().startswith("single") else "star"
            report[f"{which} {match[2].lower()}"] = numbers.decimal(match[3])
        elif match := _MEMORY.match(line):
            report["bytes"] = numbers.decimal(match[1]) * bytes_in(match[2])
        elif _FAILED.match(line):
            raise source.error(FAILED_VALIDATION)
    return reports


def _runs(report: dict[str, float]) -> list[TriadRun]:
    return [
        TriadRun(
            gbps={kernel: ranks * report[f"{mode} {kernel}"] for kernel in _KERNELS},
            threads=ranks * int(report["threads"] or 1),
            ranks=ranks,
            array_bytes=ranks * report["bytes"],
        )
        for mode, ranks in (("star", int(report["ranks"])), ("single", 1))
        if ranks and report[f"{mode} triad"]
    ]
