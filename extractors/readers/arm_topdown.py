"""The text of Arm's topdown-tool: names followed by dots, or in newer versions ruled tables."""

import re

from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, numbers
from extractors.readers.samples import Samples
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile

_SIGN = Sign(
    (" metrics)", "[topdown level"),
    r".*(?:Stage [12] \((?:Topdown|uarch) metrics\)|\[Topdown Level 1\])",
)
_FIGURE = re.compile(
    r"^\W{0,40}([A-Z][A-Za-z0-9 ]{2,40}?)[. \u2502]+(-?\d+[.,]\d+)[ \u2502]*(?:%|per|misses)",
    re.M | re.I,
)
# Its TLB misses are page walks. Other tools mean first-level misses by the same names.
_RENAMED = {"dtlb mpki": "DTLB Walk MPKI", "itlb mpki": "ITLB Walk MPKI"}

recognises = _SIGN.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes, samples = builder.notes, Samples()
    notes.vendor, notes.has_counts = "arm", False
    if name := re.search(r"^[ \t]*CPU (.{1,40}) metrics", source.head(), re.M | re.I):
        notes.hardware = name[1]
    # A metric is in several groups of one report, so only a new first stage begins a run.
    for passage in source.passages():
        for number, report in enumerate(re.split(r"(?i)Stage 1 \(", passage)):
            if number:
                samples.begin()
            for name, value in _FIGURE.findall(report):
                title = _RENAMED.get(name.lower(), name)
                if metrics.is_used(title) and not samples.has(title):
                    samples.put(title, numbers.decimal(value))
    samples.as_runs(builder)
