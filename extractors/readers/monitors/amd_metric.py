"""`amd-smi metric`, as its indented text or as JSON."""

import math
import re

from extractors.readers import table
from extractors.readers.monitors import readings
from extractors.readers.monitors.readings import Field, Readings
from extractors.readers.source import Source
from extractors.trace_builder import TraceBuilder

_FIELDS = {
    "gfx_activity": Field("GFX_ACTIVITY", "gpu_busy_fraction", 0.01),
    "umc_activity": Field("UMC_ACTIVITY", "memory_busy_fraction", 0.01),
    "socket_power": Field("SOCKET_POWER", "gpu_watts"),
}
_ENTRY = re.compile(
    r'\b(gpu|timestamp|gfx_activity|umc_activity|socket_power)"?: ?'
    r'(?:\{\s*"value": ?)?"?([\d.]+|n/a)'
)


def recognises(head: str) -> bool:
    return bool(re.search(r'(GFX_ACTIVITY|"gfx_activity"):', head))


def read(source: Source, builder: TraceBuilder) -> None:
    rows: list[dict[str, str]] = []
    stamps = []
    for key, text in _ENTRY.findall(source.text().lower()):
        if key == "timestamp":
            stamps.append(text)
        elif key == "gpu":
            rows.append({"gpu": f"GPU {text}"})
        elif rows:
            rows[-1][key] = text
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
