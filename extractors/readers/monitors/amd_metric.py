"""`amd-smi metric`, as its indented text or as JSON."""

import math
import re

from extractors.model.trace_builder import TraceBuilder
from extractors.readers import table
from extractors.readers.monitors import readings
from extractors.readers.monitors.readings import Field, Readings
from extractors.readers.source import TraceFile, first_line

_FIELDS = {
    "gfx_activity": Field("GFX_ACTIVITY", "gpu_busy_fraction", 0.01),
    "umc_activity": Field("UMC_ACTIVITY", "memory_busy_fraction", 0.01),
    "gfx_usage": Field("GFX_USAGE", "gpu_busy_fraction", 0.01),  # the same two, in older versions
    "mem_usage": Field("MEM_USAGE", "memory_busy_fraction", 0.01),
    "socket_power": Field("SOCKET_POWER", "gpu_watts"),
    "current_socket_power": Field("CURRENT_SOCKET_POWER", "gpu_watts"),
    "average_socket_power": Field("AVERAGE_SOCKET_POWER", "gpu_watts"),
}
_ENTRY = re.compile(
    rf'\b(gpu|timestamp|{"|".join(_FIELDS)})"?: ?'
    r'(?:\{\s*(?:"unit": ?"[^"]*",\s*)?"value": ?)?"?([\d.]+|n/a)'
)
_SIGN = re.compile(r'.*\bgfx_(?:activity|usage)"?:', re.I)


def recognises(head: str) -> bool:
    return bool(first_line(head, ("gfx_activity", "gfx_usage"), _SIGN))


def read(source: TraceFile, builder: TraceBuilder) -> None:
    rows: list[dict[str, str]] = []
    stamps = []
    whole = source.text().lower()
    for entry in _ENTRY.finditer(whole):
        key, text = entry.groups()
        if entry.end() == len(whole):
            source.doubt_last_number(text)
        if key == "timestamp":
            stamps.append(text)
        elif key == "gpu":
            rows.append({"gpu": f"GPU {text}"})
        elif not rows:
            source.line = whole.count("\n", 0, entry.start()) + 1
            if '"' in entry[0] and whole.lstrip()[0] in "[{":  # not an excerpt, so all are so
                raise source.error(
                    f"{key} comes before its GPU's number. Give the JSON in amd-smi's own order"
                )
            source.skip(entry[0])
        elif key != "mem_usage" or "gfx_usage" in rows[-1]:
            # MEM_USAGE also heads a later section, on the memory that is allocated.
            rows[-1].setdefault(key, text)
    found = Readings("amd-smi")
    if rows:
        gpus = found.numbered(*table.coded(row["gpu"] for row in rows))
        samples, firsts = found.samples_of(gpus)
        has_stamps = len(stamps) == len(rows)
        found.stamps = [readings.stamp(stamps[n]) if has_stamps else math.nan for n in firsts]
        for key in (key for key in _FIELDS if any(key in row for row in rows)):
            found.add(
                _FIELDS[key], samples, gpus, readings.parsed(row.get(key, "") for row in rows)
            )
    found.into(builder)
