"""toplev's level 1 and its Info rows, as text or CSV, with or without intervals and CPUs."""

import functools
import math
import re
from collections import Counter

import numpy as np

from extractors.model.trace import Scope
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import numbers
from extractors.readers.samples import Samples
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile
from extractors.readers.timeline import Timeline

_LEVEL_1 = ("frontend_bound", "backend_bound", "bad_speculation", "retiring")
_INFO = ("ipc", "l1mpki", "l2mpki", "l3mpki", "ipmispredict", "dram_bw_use")
_NUMBER = r"-?\d{1,9}(?:\.\d+|,\d+(?=[;\s]|$))?"
_GAP = r"[ \t,;|\"]"
_ROW = (
    rf"(?<![\w.])(?P<node>{'|'.join(_LEVEL_1 + _INFO)}):?{_GAP}+(?:(?P<first>{_NUMBER}){_GAP}*"
    rf"(?:%|\w*Metric|GB/sec|$)|(?:%[ _]?Slots|\w*Metric|GB/sec){_GAP}+(?P<last>{_NUMBER}))"
)
_NODE = re.compile(_ROW, re.I | re.M)
_SIGN = Sign((*_LEVEL_1, "info."), rf"(?=.*(?:_Bound|_Spec|Slots|Info)).{{0,80}}?{_ROW}")
_UNREAD = re.compile(rf"(?<![\w.])(?:{'|'.join(_LEVEL_1)}):?{_GAP}+-?\d", re.I)
_STAMP = re.compile(r"[ \"]*(\d{1,9}[.,]\d+)")
_PLACE = re.compile(
    r"\b(?:(?P<cpu>CPU\d+|(?:S\d+-)?(?:D\d+-)?C\d+-T\d+)|(?P<core>(?:S\d+-)?(?:D\d+-)?C\d+)"
    r"|(?P<socket>S\d+)|(?P<core_type>core|atom))\b"
)
_OWN_LINE = re.compile(r"^#|%|\bArea\b|^\s|Info|Metric")  # deeper levels, and their descriptions

recognises = _SIGN.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes = builder.notes
    notes.vendor, notes.has_counts = "intel", False
    if cpu := re.search(r"^# \S+ on (.+?)(?: \[.*)?$", source.head(), re.M):
        notes.hardware = cpu[1]
    samples, shown = _samples(source)
    ends = np.array(samples.stamps)
    is_first = np.append(True, ~(np.diff(ends) > 0))
    start = np.where(is_first, 0, np.roll(ends, 1))
    notes.has_timeline = bool((ends > 0).any())
    if notes.has_timeline:
        order, run = np.arange(len(ends)), is_first.cumsum() - 1
        samples.as_windows(builder, Timeline(order, run, start, ends - start))
    elif samples:
        samples.as_runs(builder)
    for node in (node for node, count in shown.items() if count < max(shown.values())):
        notes.assumptions[f"topdown_{node.removesuffix('_bound')}_weighted"] = (
            "toplev hid it wherever it was small, so the mean is too high. Record with toplev -v"
        )


def _samples(source: TraceFile) -> tuple[Samples, Counter[str]]:
    """The samples, and how often each node of level 1 was shown."""
    samples, nodes, last_stamp = Samples(), [], ""
    for line in source.lines():
        if "Bound." in line or not (row := _NODE.search(line, 0, 200)):
            if _UNREAD.search(line, 0, 200) or ("%" not in line and not _OWN_LINE.search(line)):
                source.skip(line)
            continue
        stamp = _STAMP.match(line, 0, row.start())
        node, scope = row["node"], _scope(line[stamp.end() if stamp else 0 : row.start()])
        if node.lower() == "dram_bw_use" and dict(scope).keys() - {"socket"}:
            continue  # each core repeats its socket's
        if (stamp and stamp[1] != last_stamp) or samples.has(node, (scope, 0)):
            last_stamp = stamp[1] if stamp else ""
            samples.begin(numbers.decimal(last_stamp) if stamp else math.nan)
        if row.end("last") == len(line):
            source.check_last_number(row["last"])
        samples.put(node, numbers.decimal(row["first"] or row["last"]), (scope, 0))
        nodes.append(node)
    return samples, Counter(node for node in map(str.lower, nodes) if node in _LEVEL_1)


@functools.lru_cache(maxsize=8192)
def _scope(text: str) -> Scope:
    places = (place.groupdict() for place in _PLACE.finditer(text))
    return tuple((kind, name) for place in places for kind, name in place.items() if name)
