"""toplev's level 1, as text or CSV, with or without intervals and CPUs."""

import math
import re
from collections import Counter

from extractors.readers import metrics, numbers
from extractors.readers.source import Source
from extractors.trace import Scope
from extractors.trace_builder import TraceBuilder

_NUMBER = r"-?\d{1,9}(?:\.\d+|,\d+(?=[;\s]|$))?"
_NODE = re.compile(
    r"(?P<before>.{0,80}?)(?<![\w.])(?P<node>Frontend_Bound|Backend_Bound|Bad_Speculation|Retiring)"
    rf":?[\s,;|]+(?:(?P<first>{_NUMBER})[\s,;|]*%|%[ _]?Slots[\s,;|]+(?P<last>{_NUMBER}))",
    re.I,
)
_PLACE = re.compile(
    r"\b(?:(?P<cpu>CPU\d+)|(?P<core>(?:S\d+-)?(?:D\d+-)?C\d+)|(?P<socket>S\d+)|(?P<core_type>core|atom))\b"
)

Windows = list[tuple[float, dict[Scope, dict[str, float]]]]


def recognises(head: str) -> bool:
    lines = re.findall(r"^.{0,80}(?:_Bound|_Speculation|Retiring).*Slots.*", head, re.M | re.I)
    return any(_NODE.match(line.replace('"', "")) for line in lines[:200])


def read(source: Source, builder: TraceBuilder) -> None:
    notes = builder.notes
    notes.tool, notes.vendor, notes.has_counts = "toplev", "intel", False
    if cpu := re.search(r"^# \S+ on (.+?)(?: \[.*)?$", source.head(), re.M):
        notes.hardware = cpu[1]
    run, clock = 1, 0.0
    shown: Counter[str] = Counter()
    for index, (end, places) in enumerate(_windows(source)):
        if index and not end > clock:
            run, clock = run + 1, 0.0
        builder.begin(f"run{run}", clock, end - clock)
        for scope, nodes in places.items():
            metrics.add(builder, nodes, end - clock, scope)
            shown.update(map(str.lower, nodes))
        notes.has_timeline, clock = end > 0, end
    for node in (node for node, count in shown.items() if count < max(shown.values())):
        notes.doubts[f"topdown_{node.removesuffix('_bound')}_weighted"] = (
            "toplev hid it wherever it was small, so the mean is too high. Record with toplev -v"
        )


def _windows(source: Source) -> Windows:
    windows: Windows = []
    for line in source.lines():
        if not (found := _NODE.match(line.replace('"', ""))):
            if not re.search(r"^#|%|\bArea\b|^\s", line):  # deeper levels, and their descriptions
                source.skip(line)
            continue
        stamp = re.match(r"\s*(\d{1,9}[.,]\d+)", found["before"])
        end = numbers.decimal(stamp[1]) if stamp else math.nan
        scope = tuple(
            (kind, name)
            for place in _PLACE.finditer(found["before"])
            for kind, name in place.groupdict().items()
            if name
        )
        if (
            not windows
            or (stamp and end != windows[-1][0])
            or found["node"] in windows[-1][1].get(scope, ())
        ):
            windows.append((end, {}))
        windows[-1][1].setdefault(scope, {})[found["node"]] = numbers.decimal(
            found["first"] or found["last"]
        )
    return windows
