"""`perf stat -j`: an object a line."""

import json
import math
import re
from typing import Any

from extractors.model.trace_builder import TraceBuilder
from extractors.readers import numbers
from extractors.readers.perf import bulk, counts, miss_rates
from extractors.readers.perf.assembler import Assembler
from extractors.readers.perf.counts import Count
from extractors.readers.perf.torn import Mender
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile

_PLACES = ("cpu", "core", "cluster", "cache", "die", "socket", "node", "thread")
_START = re.compile(
    r'\{\s*"(?:interval|counter-value|metric|event|cgroup|' + "|".join(_PLACES) + ")", re.I
)
_SIGN = Sign(['"counter-value"'], r'.*"counter-value" ?: ?.*"event" ?:')
_SPANS = re.compile(r'"counter-value" ?: ?"([^"]*)".*"(?:event|cgroup)" ?: ?"[^"]*"', re.I)

recognises = _SIGN.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    assembler = Assembler(source, builder)
    mender = Mender(source, assembler, lambda line: _count(_fields(line)), ", ")

    def take(line: str) -> None:
        fields = _fields(line)
        if count := _count(fields):
            mender.give_up()
            assembler.add(count)
            assembler.core_type = dict(counts.series_of(count).scope).get("core_type", "")
        elif counts.RUN_START.match(line):
            assembler.start_run()
        elif not fields and _START.search(line):
            mender.tear(line)
        elif not fields or "counter-value" in fields:
            mender.take(line)
        if core_type := re.search(r"cpu_\w+", fields.get("metricgroup", "").lower()):
            assembler.core_type = core_type[0]
        if share := counts.topdown(fields.get("metric-value", ""), fields.get("metric-unit", "")):
            assembler.add_share(share, place_of(fields) or None)

    reader = bulk.LineReader(take, _with_span, lambda line: '"metric' in line.lower(), ".")
    bulk.read(source, assembler, reader)
    mender.finish()


def _with_span(line: str) -> Count | None:
    count, spans = _count(_fields(line)), _SPANS.search(line)
    return count._replace(span=(*spans.span(1), spans.end())) if count and spans else count


def _fields(line: str) -> dict[str, str]:
    if not (start := _START.search(line)):
        return {}
    # perf follows the locale even here, prints a bare nan, and some versions omit the last brace.
    text = re.sub(r'(" ?: ?-?\d+),(?=\d)', r"\1.", line[start.start() :].rstrip(", "))
    text = re.sub(r'(" ?: ?)-?(?:nan|inf)\b', r"\1null", text, flags=re.I)
    try:
        fields: dict[str, Any] = json.loads(text if text.endswith("}") else text + "}")
    except (ValueError, RecursionError):
        return {}
    return {key.lower(): str(value) for key, value in fields.items() if value is not None}


def place_of(fields: dict[str, str]) -> str:
    place = next((fields[key] for key in _PLACES if key in fields), "")
    return f"CPU{place}" if place.isdigit() else place


def _count(fields: dict[str, str]) -> Count | None:
    if not fields.keys() >= {"counter-value", "event"}:
        return None
    absence = counts.absence_of(fields["counter-value"])
    metric = fields.get("metric-value", ""), fields.get("metric-unit", "")
    try:
        count = Count(
            event=fields["event"] if fields.get("aggregate-number") != "0" else "",
            value=math.nan if absence else numbers.decimal(fields["counter-value"]),
            time=numbers.decimal(fields["interval"]) if "interval" in fields else None,
            place=place_of(fields),
            cgroup=fields.get("cgroup", ""),
            unit=fields.get("unit", ""),
            share=numbers.decimal(fields.get("pcnt-running", "100")) / 100,
            absence=absence,
            running_ns=numbers.decimal(fields.get("event-runtime", "nan")),
            cpus_utilized=math.nan if "variance" in fields else counts.cpus_utilized(*metric),
        )
    except ValueError:
        return None
    checked = (0 if absence else count.value, count.time or 0, count.share)
    is_sound = all(0 <= number < math.inf for number in checked)
    return miss_rates.with_rate(count, *metric) if is_sound else None
