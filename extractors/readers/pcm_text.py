"""The default text of Intel's pcm and pcm-memory. Only the whole system's figures are read."""

import math
import re

import numpy as np

from extractors.model.trace import Floats
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import metrics, numbers
from extractors.readers.samples import Samples
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile

_SIGN = Sign(
    ("throughput(mb/s)", "(skt)", "mem (gb)"),
    r".*(?:System (?:DRAM )?Read Throughput|Core \(SKT\) *\||MEM \(GB\)->)",
)
_THROUGHPUT = re.compile(r"System (DRAM )?(Read|Write) Throughput\(MB/s\): *([\d.,]+)\s", re.I)
_DELAY = re.compile(r"(?:Update every|Delay:) ([\d.]+)", re.I)
_NOMINAL_HZ = re.compile(r"Nominal core frequency: (\d+)", re.I)
_AMOUNT = r"(\d+(?:[.,]\d+)?)(?: ([KMGT])(?![a-su-z]))?"
_CELL = re.compile(rf"{_AMOUNT}|N/A", re.I)
_TOTALS = re.compile(
    rf"Instructions retired: +{_AMOUNT} *; Active cycles: +{_AMOUNT} *; "
    rf"Time \(TSC\): +{_AMOUNT} *t",
    re.I,
)
_PIPELINE = re.compile(r"(Frontend bound|bad Speculation|Backend bound|Retiring): *(\d+) ?%", re.I)
# Lines about one core, which are most of the file, start with a number.
_WANTED = re.compile(
    r"\n *((?:Core \(SKT\)|MEM \(GB\)|SKT |TOTAL |Instructions retired|Pipeline stalls|"
    r"Intel\(r\) [QU]PI).*)",
    re.I,
)
_PREFIXES = {"": 1.0, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_ADDED_UP = {"L3MISS": 1e-6, "L2MISS": 1e-6, "READ": 1, "WRITE": 1}  # to the units of its CSV
_PRECISE = 100  # it cuts an amount off after as few as two digits

recognises = _SIGN.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    notes, head = builder.notes, source.head()
    notes.vendor, notes.covers, notes.has_counts = "intel", "system", False
    if name := re.search(r'^Detected (.+?) +"', head, re.M | re.I):
        notes.hardware = name[1]
    hertz = _NOMINAL_HZ.search(head)
    report = _Report(float(hertz[1]) if hertz else math.nan)
    for passage in source.passages():
        for kind, way, rate in _THROUGHPUT.findall(passage):
            report.take_throughput(way, numbers.decimal(rate), is_dram=bool(kind))
        for line in _WANTED.findall("\n" + passage):
            if line[-1].isdigit():
                source.check_last_number(line.split()[-1])
            report.take(line)
    report.end_table()
    delay = _DELAY.search(head)
    seconds = report.seconds(numbers.cell(delay[1]) if delay else math.nan)
    report.samples.as_intervals(builder, seconds)


class _Report:
    def __init__(self, nominal_hz: float) -> None:
        self.samples, self._nominal_hz = Samples(), nominal_hz
        self._titles: list[str] = []
        self._sums: dict[str, float] = {}  # over the sockets of this table
        self._ipc = math.nan
        self._has_dram_lines = False
        self._timed: dict[int, tuple[float, float]] = {}  # least and most seconds, by sample

    def take_throughput(self, way: str, rate: float, is_dram: bool) -> None:
        """Prefers DRAM's own line, since the plain total includes any persistent memory."""
        self._has_dram_lines |= is_dram
        if is_dram == self._has_dram_lines:
            self.samples.put(f"Mem {way.title()} (MB/s)", rate)

    def take(self, line: str) -> None:
        if (upper := line.upper()).startswith(("SKT", "TOTAL")):
            self._take_row(upper)
            return
        self.end_table()
        if upper.startswith(("CORE", "MEM")):
            self._titles = [title.strip() for title in upper.split("|")[1:]]
            if upper.startswith("CORE"):
                self.samples.begin()
        elif totals := _TOTALS.match(line):
            self._take_totals(*zip(totals.groups()[::2], totals.groups()[1::2], strict=True))
        for title, percent in _PIPELINE.findall(line):
            self.samples.put(title, float(percent))

    def end_table(self) -> None:
        for title, value in self._sums.items():
            self.samples.put(title, value * _ADDED_UP[title])
        self._titles, self._sums = [], {}

    def _take_row(self, line: str) -> None:
        cells = _CELL.findall(" ".join(line.split()[2:]))
        for title, cell in zip(self._titles, cells, strict=False):
            value = _amount(*cell)
            if title not in _ADDED_UP:
                if line.startswith("TOTAL") and metrics.is_used(title):
                    self.samples.put(title, value)
                    self._ipc = value if title == "IPC" else self._ipc
            elif line.startswith("SKT"):
                self._sums[title] = self._sums.get(title, 0) + value
            else:  # cutting off only lowers a figure, so the larger is nearer the truth
                self._sums[title] = max(value, self._sums.get(title, 0))

    def _take_totals(self, *printed: tuple[str, str]) -> None:
        """Where a count has few digits, the other one and the IPC give it more exactly."""
        instructions, cycles, ticks = (_amount(*amount) for amount in printed)
        digits = [numbers.decimal(number) for number, _ in printed]
        if min(digits[:2]) < _PRECISE and self._ipc > 0:
            if digits[0] > digits[1]:
                cycles = instructions / self._ipc
            else:
                instructions = cycles * self._ipc
        self.samples.put("INST", instructions / 1e6)
        self.samples.put("ACYC", cycles / 1e6)
        least = ticks / self._nominal_hz
        self._timed[len(self.samples) - 1] = least, least * (1 + 1 / max(1, digits[2]))

    def seconds(self, delay: float) -> Floats:
        """Each sample's length: the delay that was asked for, unless the ticks rule it out."""
        seconds = np.full(len(self.samples), delay)
        for index, (least, most) in self._timed.items():
            if least > 0 and not 0.99 * least <= delay <= 1.01 * most:
                seconds[index] = (least + most) / 2
        return seconds


def _amount(digits: str, prefix: str | None) -> float:
    return numbers.decimal(digits or "nan") * _PREFIXES[(prefix or "").upper()]
