"""Nsight Compute's CSV: the details and raw pages, and the per-kernel summary."""

import math
import re
from collections.abc import Iterator

from extractors.readers import launches, metrics, numbers, table
from extractors.readers.launches import Launch
from extractors.readers.source import Source
from extractors.readers.table import Sheet
from extractors.trace_builder import TraceBuilder

_CLUE = "Kernel Name"
_DURATIONS = ("gpu_time_duration_sum", "gpu_time_duration_avg", "duration")
_TIMES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
_SIZES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def _is_header(keys: list[str]) -> bool:
    return "kernel_name" in keys and bool({"host_name", "process_name", "metric_name"} & {*keys})


def recognises(head: str) -> bool:
    return bool(table.sniff(head, _CLUE, _is_header))


def read(source: Source, builder: TraceBuilder) -> None:
    builder.notes.tool = "Nsight Compute"
    found = launches_in(source)
    builder.notes.hardware = ", ".join(sorted({launch.device for launch in found} - {""}))
    launches.add_all(found, builder)


def launches_in(source: Source) -> list[Launch]:
    return list(_launches(Sheet(source, _CLUE, _is_header)))


def _launches(found: Sheet) -> Iterator[Launch]:
    launch, identity = None, None
    units: list[str] = []
    for row in found.rows(least=4):
        named = dict(zip(table.keys(found.header), row, strict=False))
        is_raw = "metric_name" not in named
        if is_raw and not named["kernel_name"]:
            units = row
            continue
        if not (named.get("id") or named.get("process_id") or "0").isdigit():
            found.skip(row)
            continue
        places = ("id", "process_id", "kernel_name", "block_size", "grid_size", "device")
        if (own := [id(found.header), *map(named.get, places)]) != identity:
            yield from [launch] if launch else ()
            invocations = _number(named.get("invocations", "1"))
            launch = Launch(
                named["kernel_name"], invocations=int(invocations) if invocations > 1 else 1
            )
            identity = own
        assert launch
        if is_raw:
            if not units:
                raise found.source.error(
                    "the row of units under the header is missing. Export again"
                )
            launch.device = named.get("device_attribute_display_name", "")
            measured = zip(found.header, units, row, strict=False)
        else:
            value = named.get("metric_value") or named.get("average", "")
            measured = zip(
                [named["metric_name"]], [named.get("metric_unit", "")], [value], strict=True
            )
        for name, unit, text in measured:
            _take(launch, name, unit, text, found)
    yield from [launch] if launch else ()


def _take(launch: Launch, name: str, unit: str, text: str, found: Sheet) -> None:
    key = metrics.key(name)
    if key == "memory_throughput" and "/" in unit:  # elsewhere this label is a percentage
        name, key = f"{name} per second", "memory_throughput_per_second"
    is_amount = name.endswith(".sum")
    if not text or not (is_amount or key in _DURATIONS or metrics.is_used(name)):
        return
    value = _number(text) * _scale(unit)
    if key in _DURATIONS:
        if not re.fullmatch(r"[num]?s(econd)?", unit, re.I):
            raise found.source.error(f'a duration is in "{unit}". Export with --print-units base')
        launch.seconds = value * launch.invocations
    elif is_amount:
        launch.amounts[name] = value * launch.invocations
    else:
        launch.rates[name] = value


def _number(text: str) -> float:
    """ncu groups digits by its locale, and prints no decimals or two."""
    try:
        return numbers.grouped(text)
    except ValueError:
        return numbers.cell(text)


def _scale(unit: str) -> float:
    """To bytes and seconds. Units change with magnitude, and the prefixes are decimal."""
    above, _, below = unit.lower().partition("/")
    if below:
        return _scale(above) / _scale(below)
    if time := re.fullmatch(r"([num]?)s(?:econd)?", above):
        return _TIMES[time[1]]
    if size := re.fullmatch(r"([kmgt]?)(i?)b(?:yte)?", above):
        return math.pow(1024, list(_SIZES).index(size[1])) if size[2] else _SIZES[size[1]]
    return 1.0
