"""Google Benchmark's JSON, as a sweep with a point for each benchmark."""

import json
import math
import re
from collections import defaultdict
from statistics import fmean
from typing import Any

from extractors.base.errors import InputError
from extractors.base.units import TIME_UNITS
from extractors.model import catalog
from extractors.model.trace import Benchmark, Series, event_key
from extractors.model.trace_builder import TraceBuilder
from extractors.readers.source import TraceFile

Entry = dict[str, Any]

_START = re.compile(r'\{\s*"(?:context|benchmarks)"\s*:')
_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")  # all that files before 2019 show

recognises = _START.search


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes = builder.notes
    notes.points_are, notes.has_counts = "point", False
    notes.meanings["app_bytes"] = "(bytes_per_second * seconds)"
    for name, kinds in _by_benchmark(_entries(source), builder).items():
        if not (repeats := kinds.get("") or kinds.get("mean") or kinds.get("median")):
            continue
        seconds = fmean(map(_seconds, repeats))
        notes.benchmarks[name] = Benchmark(*_arguments(name), seconds)
        for entry in repeats:  # of equal length, so that they pool to the mean that it prints
            builder.begin(name, 0, seconds)
            builder.add(Series("real_time", unit="s"), _seconds(entry))
            for key, value in entry.items():
                if key == "bytes_per_second":
                    builder.add(Series("app_bytes"), _number(value) * seconds)
                elif event_key(key) in catalog.known_events():  # --benchmark_perf_counters
                    builder.add(Series(key), _number(value))


def _entries(source: TraceFile) -> list[Entry]:
    text = source.text()
    start = _START.search(text)
    try:
        document, _ = json.JSONDecoder().raw_decode(text, start.start() if start else 0)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg}. Did the benchmark finish?"
        raise source.error(cause, error.lineno) from None
    except (RecursionError, ValueError):
        raise InputError(f"{source.name}: nested too deeply, or holds too long a number.") from None
    entries = document.get("benchmarks")
    return [entry for entry in entries if isinstance(entry, dict)] if type(entries) is list else []


def _by_benchmark(entries: list[Entry], builder: TraceBuilder) -> dict[str, dict[str, list[Entry]]]:
    """The entries that ran, by benchmark and then by kind: "" for a repeat, mean or median."""
    benchmarks: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    left_out = []
    for entry in entries:
        name, kind = str(entry.get("name", "")), ""
        if entry.get("run_type", "aggregate") == "aggregate":
            suffix = _AGGREGATE.fullmatch(name)
            kind = str(entry.get("aggregate_name") or (suffix[2] if suffix else ""))
            name = name.removesuffix(f"_{kind}") if kind else name
        if kind not in ("", "mean", "median"):
            continue
        if entry.get("error_occurred") or entry.get("skipped") or not _seconds(entry) > 0:
            left_out.append(name)
        else:
            benchmarks[name][kind].append(entry)
    if left_out:
        builder.notes.warn(
            f"{len(left_out)} entries failed or have no time, such as {left_out[0]}."
        )
    return benchmarks


def _number(value: object) -> float:
    is_usable = isinstance(value, int | float) and abs(value) < 1e100
    return float(value) if is_usable else math.nan  # type: ignore[arg-type]


def _seconds(entry: Entry) -> float:
    unit = str(entry.get("time_unit", "ns"))
    return _number(entry.get("real_time")) * TIME_UNITS.get(unit, math.nan)


def _arguments(name: str) -> tuple[str, dict[str, int | str]]:
    """The function and its parameters, from a name such as `BM_copy/64/threads:2`."""
    kernel, *parts = name.split("/")
    params: dict[str, int | str] = {}
    for index, part in enumerate(word for word in parts if not word.endswith("_time")):
        key, _, value = part.rpartition(":")
        params[key or f"arg{index}"] = int(value) if re.fullmatch(r"-?\d{1,18}", value) else value
    return kernel, params
