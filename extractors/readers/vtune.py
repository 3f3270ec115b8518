"""The summary that Intel VTune prints, as text or CSV."""

import math
import re

import numpy as np

from extractors.readers import numbers
from extractors.readers.samples import WHOLE, Place, Samples
from extractors.readers.source import Source, first_line
from extractors.trace_builder import TraceBuilder

_TITLES = {
    "clockticks": "Cycles Not in Halt",
    "instructions retired": "Retired Instructions",
    "cpi rate": "CPI",
    "front-end bound": "Frontend Bound",
    "back-end bound": "Backend Bound",
    "bad speculation": "Bad Speculation",
    "retiring": "Retiring",
}
_SIGN = re.compile(r"\W*(?:\d\W+)?(?:Clockticks|CPI Rate|(?:Front|Back)-End Bound)\W+\d", re.I)
_NUMBER = r"\d[\d.,]*"
_FIGURE = re.compile(
    rf"(?P<name>Elapsed Time|{'|'.join(_TITLES)})\"?[:\t,;][ \t\"]*(?P<value>{_NUMBER})"
    r"|(?P<kind>Performance|Efficient)-core \("
    rf"|DRAM, GB/sec +{_NUMBER} +{_NUMBER} +(?P<dram>{_NUMBER}) ",  # the peak, the most, the mean
    re.I,
)


def recognises(head: str) -> bool:
    return bool(first_line(head, ("clockticks", "cpi rate", "-end bound"), _SIGN))


def read(source: Source, builder: TraceBuilder) -> None:
    notes, samples = builder.notes, Samples()
    notes.tool, notes.vendor, notes.has_counts = "VTune", "intel", False
    place: Place = WHOLE
    for passage in source.passages():
        for found in _FIGURE.finditer(passage):
            name, text = (found["name"] or "").lower(), found["value"]
            if source.ends_mid_line and found.end("value") == len(passage) - 1:
                source.doubt_last_number(text)
            if found["kind"]:  # of a hybrid CPU, which has top-down shares for each
                place = (("core_type", found["kind"].title()),), 0
            elif found["dram"]:
                samples.put("Total Mem Bw (GB/s)", numbers.decimal(found["dram"]))
            elif name == "elapsed time":
                samples.begin(numbers.cell(text, "," in text))
                place = WHOLE
            elif name in ("clockticks", "instructions retired"):
                if not samples.has(_TITLES[name]):
                    samples.put(_TITLES[name], numbers.in_any_locale(text))
            elif not samples.has(_TITLES[name], own := WHOLE if name == "cpi rate" else place):
                samples.put(_TITLES[name], numbers.cell(text, "," in text), own)
    samples.as_runs(builder, np.array(samples.stamps or [math.nan]))
