"""`amd-smi metric`, as its indented text or as JSON."""

import math
import re

from extractors.model.trace_builder import TraceBuilder
from extractors.readers import table
from extractors.readers.monitors import readings
from extractors.readers.monitors.readings import Field, Readings
from extractors.readers.monitors.tables import AMD_METRIC, AMD_OLD_METRIC, AMD_SOCKET_POWER
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile, line_of

_FIELDS = AMD_METRIC | AMD_OLD_METRIC | AMD_SOCKET_POWER
_ENTRY = re.compile(
    rf'\b(gpu|timestamp|{"|".join(_FIELDS)})"?: ?'
    r'(?:\{\s*(?:"unit": ?"[^"]*",\s*)?"value": ?)?"?([\d.]+|n/a)'
)
_SIGN = Sign(("gfx_activity", "gfx_usage"), r'.*\bgfx_(?:activity|usage)"?:')

recognises = _SIGN.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    rows: list[dict[str, str]] = []
    stamps = []
    whole = source.text().lower()
    for entry in _ENTRY.finditer(whole):
        key, text = entry.groups()
        if entry.end() == len(whole):
            source.ends_mid_line = True
            source.check_last_number(text)
        if key == "timestamp":
            stamps.append(text)
        elif key == "gpu":
            rows.append({"gpu": f"GPU {text}"})
        elif not rows:
            source.line = line_of(entry)
            if '"' in entry[0] and whole.lstrip()[0] in "[{":  # not an excerpt, so all are so
                raise source.error(
                    f"{key} comes before its GPU's number. Give the JSON in amd-smi's own order"
                )
            source.skip(entry[0])
        elif key != "mem_usage" or "gfx_usage" in rows[-1]:
            # MEM_USAGE also heads a later section, on the memory that is allocated.
            rows[-1].setdefault(key, text)
    monitor = Readings(builder)
    if rows:
        gpus = monitor.numbered(*table.coded(row["gpu"] for row in rows))
        samples, firsts = monitor.samples_of(gpus)
        has_stamps = len(stamps) == len(rows)
        monitor.stamps = [readings.stamp(stamps[n]) if has_stamps else math.nan for n in firsts]
        for key in (key for key in _FIELDS if any(key in row for row in rows)):
            values = readings.parsed(row.get(key, "") for row in rows)
            monitor.add(Field(key.upper(), *_FIELDS[key]), samples, gpus, values)
    monitor.finish()
