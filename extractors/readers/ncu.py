"""Nsight Compute: its default text, and in CSV the details and raw pages and the summary."""

import functools
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from extractors.base.errors import InputError
from extractors.model.trace import Floats, Indices
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import launches, metrics, numbers, table
from extractors.readers.launches import INVOCATIONS, SECONDS, Collector
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile

Title = tuple[str, str]  # a metric's name and unit

_PLACES = ("id", "process_id", "kernel_name", "block_size", "grid_size", "device")
# In text: a kernel's name and grid, or in older versions its name and a date.
_LAUNCH = re.compile(
    r" *(?P<kernel>\S.*?)(?: \([\d, ]+\)x\([\d, ]+\)|, \d{4}-\w+-\d+ [\d:]+)?, "
    r"(?:Context \d+, Stream \d+|Block Size|Device \d+, CC)(?:.*Invocations (?P<calls>\d+))?",
    re.I,
)
_TEXT_TITLES = r"\s*(?:Metric Name\s+Metric Unit|Section: \w)"
_LONGEST_LINE = 10_000  # room for a templated kernel's name, and a bound on the pattern's time
_DURATIONS = ("gpu_time_duration_sum", "gpu_time_duration_avg", "duration")
_TIMES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
_SIZES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def _is_header(keys: list[str]) -> bool:
    return "kernel_name" in keys and bool({"host_name", "process_name", "metric_name"} & {*keys})


_TABLE = table.Table(["kernel name"], _is_header, least_width=4)


def recognises(head: str) -> bool:
    if _TABLE.find(head) or Sign(["metric name"], _TEXT_TITLES).find(head):
        return True
    has_launch = Sign([", stream "], _LAUNCH.pattern).find(head)
    return bool(has_launch and Sign(["section: "], _TEXT_TITLES).find(head))


def read(source: TraceFile, builder: TraceBuilder) -> None:
    collect(source, collector := Collector())
    launches.add_all(collector.finish(builder), builder)


def collect(source: TraceFile, collector: Collector) -> None:
    is_csv = _TABLE.find(next(filter(recognises, source.growing_heads())))
    (_collect_csv if is_csv else _collect_text)(source, collector)


def _collect_csv(source: TraceFile, collector: Collector) -> None:
    """The raw page has a column for each metric, and the others a row."""
    units: list[str] = []
    for rows in _TABLE.rows(source):
        header = rows.header
        is_raw = "metric_name" not in header.keys
        if is_raw and (is_units := np.array(rows.listed("kernel_name")) == "").any():
            units, rows = rows.only(is_units).first(), rows.only(~is_units)
        if header.column("id", "process_id") is not None:
            rows.keep(~np.isnan(rows.column("id", "process_id")))
        if not rows:
            continue
        places = {name: rows.listed(name) for name in _PLACES}
        identities = zip(*places.values(), strict=True)
        indices = collector.launches(header, identities, places["kernel_name"])
        if "invocations" in header.keys:
            calls = rows.column("invocations", grouped=True)
            collector.add(indices, collector.metric(INVOCATIONS), calls)
        if is_raw and not units:
            raise rows.error("the row of units under the header is missing. Export again")
        if is_raw:
            collector.devices.update(rows.listed("device_attribute_display_name"))
            names, scales = _meanings([*zip(header.titles, units, strict=False)], collector, source)
            wanted = np.flatnonzero(names >= 0)
            values = rows.numbers(wanted.tolist(), grouped=True) * scales[wanted]
            collector.add(indices[:, None], names[wanted], values)
        elif header.column("metric_value", "average") is not None:
            titles = zip(rows.listed("metric_name"), rows.listed("metric_unit"), strict=True)
            values = rows.column("metric_value", "average", grouped=True)
            _collect_values(indices, titles, values, collector, source)


def _collect_text(source: TraceFile, collector: Collector) -> None:
    """A table's row is a name, perhaps a unit, and a value; in a summary, three values."""
    kernels, calls, indices, titles, values = ["kernel"], [1], [], [], []
    for line in source.lines():
        line = line.rstrip()
        lowered = line.lower()
        if (", stream " in lowered or " invocations " in lowered) and len(line) < _LONGEST_LINE:
            if launch := _LAUNCH.match(line):
                kernels.append(launch["kernel"])
                calls.append(int(launch["calls"] or 1))
        elif line[-1:].isdigit():
            name, _, rest = line.lstrip().partition("  ")
            if not rest:  # the longest name in a table has one space after it
                name, _, rest = name.partition(" ")
            if _is_wanted(name) and (cells := rest.split()):
                is_cut = source.check_last_number(cells[-1])
                indices.append(len(kernels) - 1)
                titles.append((name, "" if cells[0][0].isdigit() else cells[0]))
                values.append(math.nan if is_cut else numbers.in_any_locale(cells[-1]))
    rows = collector.launches(source, indices, [kernels[index] for index in indices])
    collector.add(rows, collector.metric(INVOCATIONS), np.array(calls, float)[indices])
    _collect_values(rows, titles, np.array(values), collector, source)


def _collect_values(
    indices: Indices,
    titles: Iterable[Title],
    values: Floats,
    collector: Collector,
    source: TraceFile,
) -> None:
    """Adds a value for each row. A metric that several sections show is taken once."""
    codes, distinct = table.coded(titles)
    names, scales = _meanings(distinct, collector, source)
    names, scales = names[codes], scales[codes]
    wanted = np.flatnonzero((names >= 0) & ~np.isnan(values))
    wanted = wanted[np.unique(indices[wanted] << 32 | names[wanted], return_index=True)[1]]
    collector.add(indices[wanted], names[wanted], values[wanted] * scales[wanted])


def _is_sum(name: str) -> bool:
    return name.lower().endswith(".sum")


@functools.lru_cache(maxsize=8192)
def _is_wanted(name: str) -> bool:
    key = metrics.key(name)
    return _is_sum(name) or key in (*_DURATIONS, "memory_throughput") or metrics.is_used(key)


def _meanings(
    titles: Sequence[Title], collector: Collector, source: TraceFile
) -> tuple[Indices, Floats]:
    """For each name and unit, its number in the collector or -1, and a factor to base units."""
    names = []
    for name, unit in titles:
        key = metrics.key(name)
        if key in _DURATIONS:
            if not re.fullmatch(r"[num]?s(econd)?", unit, re.I):
                cause = f'a duration is in "{unit}". Export with --print-units base'
                raise InputError(f"{source.name}: {cause}.")
            names.append(collector.metric(SECONDS))
        elif key == "memory_throughput":  # without a slash in its unit, it is a percentage
            names.append(collector.metric(f"{name} per second") if "/" in unit else -1)
        else:
            names.append(collector.metric(name, _is_sum(name)) if _is_wanted(name) else -1)
    return np.array(names, np.intp), np.array([_scale(unit) for _, unit in titles])


@functools.lru_cache(maxsize=256)
def _scale(unit: str) -> float:
    """To bytes and seconds. Units change with magnitude, and the prefixes are decimal."""
    above, _, below = unit.lower().partition("/")
    if below:
        return _scale(above) / _scale(below)
    if time := re.fullmatch(r"([num]?)s(?:econd)?", above):
        return _TIMES[time[1]]
    if rate := re.fullmatch(r"([kmg]?)hz", above):
        return _SIZES[rate[1]]
    if size := re.fullmatch(r"([kmgt]?)(i?)b(?:yte)?", above):
        return math.pow(1024, list(_SIZES).index(size[1])) if size[2] else _SIZES[size[1]]
    return 1.0
