"""The summary that Intel VTune prints, as text or CSV."""

import math
import re

import numpy as np

from extractors.model.trace_builder import TraceBuilder
from extractors.readers import numbers, table
from extractors.readers.samples import WHOLE, Place, Samples
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile

# By VTune's name, the title in metrics.yaml.
_COUNTS = {"clockticks": "Cycles Not in Halt", "instructions retired": "Retired Instructions"}
_RATIOS = {"cpi rate": "CPI", "ipc": "IPC"}
_SHARES = {
    "front-end bound": "Frontend Bound",
    "back-end bound": "Backend Bound",
    "bad speculation": "Bad Speculation",
    "retiring": "Retiring",
}
_CLOCK, _DRAM = "Average CPU Frequency (GHz)", "Total Mem Bw (GB/s)"
_TO_GHZ = {"ghz": 1, "mhz": 1e-3, "khz": 1e-6, "hz": 1e-9}

_START = r"[^\w\n]*(?:\d(?:[.,]0+)?(?:E\+00)?[^\w\n]+)?"  # indentation, or in CSV the level
_WORDS = ("clockticks", "cpi rate", "-end bound", "pipeline slots", "dram, gb", "ipc", "elapsed")
# Any program may print an IPC, so that is a sign only beside its usual neighbours.
_SIGN = Sign(
    _WORDS,
    rf"{_START}(?:(?:Clockticks|CPI Rate|(?:Front|Back)-End Bound|DRAM, GB/sec)\W+\d"
    r"|[\w -]{1,40}: [\d.,]+% of Pipeline Slots"
    rf"|IPC\W+\d.*\n{_START}(?:[SD]P GFLOPS|Average CPU Frequency)"
    r"|Elapsed Time: \d+[.,]\d{3}s\s*\n[ \t]+IPC: \d)",
)
# A progress message may run into the first line, which has the elapsed time.
_FIGURE = re.compile(
    rf"(?:{_START}|.* (?=Elapsed))"
    rf"(?P<name>Elapsed Time|Average CPU Frequency|{'|'.join(_COUNTS | _RATIOS | _SHARES)})"
    r"\"?[:\t,;][ \t\"]*(?P<value>\d(?:[\d.,]*\d)?(?:E[+-]\d+)?) *(?P<unit>[GMk]?Hz)?",
    re.I,
)
_CORE_TYPE = re.compile(r"(Performance|(?:Low-power )?Efficient)-core \(", re.I)
_BANDWIDTH_ROW = re.compile(rf'{_START}(Bandwidth Domain|DRAM, GB/sec)"?([ \t,;])(.*)', re.I)
_BANDWIDTH_TITLE = re.compile(r"(?:Platform|Observed) Maximum|Average", re.I)

recognises = _SIGN.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes, samples = builder.notes, Samples()
    notes.vendor, notes.has_counts = "intel", False
    core_type: Place = WHOLE  # a hybrid CPU has top-down shares for each
    columns = ["platform maximum", "observed maximum", "average"]
    for line in source.lines():
        if figure := _FIGURE.match(line):
            if figure.end("value") == len(line):
                source.check_last_number(figure["value"])
            if figure["name"].lower() == "elapsed time":
                samples.begin(_decimal(figure["value"]))
                core_type = WHOLE
            else:
                _put_first(samples, *_titled(figure, core_type))
        elif kind := _CORE_TYPE.search(line):
            core_type = (("core_type", kind[1].capitalize()),), 0
        elif (row := _BANDWIDTH_ROW.match(line)) and row[1].lower() == "bandwidth domain":
            columns = _BANDWIDTH_TITLE.findall(row[3].lower())
        elif row:
            cells = row[3].split() if row[2] == " " else table.cells(row[3], row[2])
            if average := dict(zip(columns, cells, strict=False)).get("average"):
                if len(cells) == len(columns):
                    source.check_last_number(average)
                _put_first(samples, _DRAM, _decimal(average), WHOLE)
    samples.as_runs(builder, np.array(samples.stamps or [math.nan]))


def _put_first(samples: Samples, title: str, value: float, place: Place) -> None:
    """A report gives the whole program's figure first, and may repeat the name for a part."""
    if not samples.has(title, place):
        samples.put(title, value, place)


def _titled(figure: re.Match[str], core_type: Place) -> tuple[str, float, Place]:
    """A figure's title in metrics.yaml, its value and its place."""
    name, text = figure["name"].lower(), figure["value"]
    if name in _COUNTS:
        return _COUNTS[name], numbers.in_any_locale(text), WHOLE
    if name in _SHARES:
        return _SHARES[name], _decimal(text), core_type
    if name in _RATIOS:
        return _RATIOS[name], _decimal(text), WHOLE
    # CSV has no units. No CPU's clock is plausible in two of them.
    clock = _decimal(text)
    unit = figure["unit"] or ("hz" if clock > 1e7 else "mhz" if clock > 100 else "ghz")
    return _CLOCK, clock * _TO_GHZ[unit.lower()], WHOLE


def _decimal(text: str) -> float:
    """VTune prints decimals with all but its counts, so a last comma is a decimal one."""
    return numbers.cell(text, text.count(",") == 1 and text.rfind(",") > text.rfind("."))
