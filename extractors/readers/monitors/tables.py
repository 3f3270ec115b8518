"""Monitors that print a row for each GPU and sample, as text in columns or as CSV."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from extractors.model.counters.portable import HOST_LINE
from extractors.model.trace import Indices, Notes
from extractors.model.trace_builder import TraceBuilder
from extractors.readers import table
from extractors.readers.monitors import line_stamps, readings
from extractors.readers.monitors.readings import SLICE, Field, Readings
from extractors.readers.perf import stated
from extractors.readers.signs import lines_with
from extractors.readers.source import TraceFile

_BUSY, _MEMORY = ("gpu_busy_fraction", 0.01), ("memory_busy_fraction", 0.01)
_WATTS, _CLOCK = ("gpu_watts", 1), ("gpu_clock_ghz", 0.001)


class ColumnLayout(NamedTuple):
    tool: str
    signs: set[str]  # keys of titles that only this layout has
    fields: dict[str, tuple[str, float]]  # by key. Of two for one feature, the first is better


_DCGM = {
    "gputl": _BUSY,
    "gract": ("gpu_busy_fraction", 1),
    "mcutl": _MEMORY,
    "smact": ("sm_active_fraction", 1),
    "smocc": ("sm_occupancy", 1),
    "tenso": ("tensor_active_fraction", 1),
    "drama": ("dram_utilization", 1),
    "smclk": _CLOCK,
    "power": _WATTS,
}
_QUERY = {
    "utilization_gpu": _BUSY,
    "utilization_memory": _MEMORY,
    **dict.fromkeys(("power_draw_w", "power_draw_average_w", "power_draw_instant_w"), _WATTS),
    **dict.fromkeys(("clocks_current_sm_mhz", "clocks_current_graphics_mhz"), _CLOCK),
}
_DMON = {"sm": _BUSY, "mem": _MEMORY, "pwr": _WATTS, "pclk": _CLOCK}
AMD_SOCKET_POWER = {f"{kind}socket_power": _WATTS for kind in ("", "current_", "average_")}
_AMD_POWER = AMD_SOCKET_POWER | {"power_usage": _WATTS, "power": _WATTS}
_AMD_CLOCK = dict.fromkeys(("gfx_clk", "gfx_clock", "gfx_0_clk", "gfx_cur_clk"), _CLOCK)
_AMD_MONITOR = {"gfx": _BUSY, "gfx_util": _BUSY, "mem": _MEMORY, "mem_util": _MEMORY}
AMD_METRIC = {"gfx_activity": _BUSY, "umc_activity": _MEMORY}  # its `mem` is a temperature
AMD_OLD_METRIC = {"gfx_usage": _BUSY, "mem_usage": _MEMORY}
_LAYOUTS = (
    ColumnLayout("DCGM", {"entity", *_DCGM} - {"power"}, _DCGM),
    ColumnLayout("nvidia-smi", {*_QUERY}, _QUERY),
    ColumnLayout("nvidia-smi", _DMON.keys() - {"mem"}, _DMON),
    ColumnLayout("amd-smi", {"gfx_usage"}, AMD_OLD_METRIC | _AMD_POWER | _AMD_CLOCK),
    ColumnLayout("amd-smi", {*AMD_METRIC, "socket_power"}, AMD_METRIC | _AMD_POWER | _AMD_CLOCK),
    ColumnLayout("amd-smi", {"gfx", "gfx_util", "gfx_clk"}, _AMD_MONITOR | _AMD_POWER | _AMD_CLOCK),
)
_WORDS = ("entity", "gpu", "power.draw")
_GPU_KEYS = ("index", "gpu", "entity", "uuid", "pci_bus_id")
_AMD_UNITS = re.compile(r"(?<=\d) (?:W|.?C|MHz|%|[MG][Bb](?:/s)?)(?!\S)|(?<=\d/) +")
_UNQUOTED_LIST = re.compile(rb'(?<=,)\[[^]["\n]*\](?=[,\n])')  # of amd-smi's engines
_LINE_STAMP = "line_stamp"  # the key of a time that was put before the line
_THOUSANDS = re.compile(r" *[1-9][.,]\d{3}(?![\d.,Ee])")
_ENTITIES = {"GPU-I": f"{SLICE} instance", "GPU-CI": f"{SLICE} compute instance"}
_CELLS_AT_ONCE = 500_000  # which bounds the memory for a long file


def _layout_of(keys: list[str]) -> ColumnLayout | None:
    present = {*keys}
    # nvidia-smi's list of processes has the same columns, and a pid.
    if "pid" in present or not present & {*_GPU_KEYS, *_QUERY}:
        return None
    signed = (layout for layout in _LAYOUTS if layout.signs & present)
    return next((layout for layout in signed if layout.fields.keys() & present), None)


def _with_lists_quoted(data: bytes) -> bytes:
    return _UNQUOTED_LIST.sub(rb'"\g<0>"', data) if b",[" in data else data


_TABLE = table.Table(_WORDS, lambda keys: bool(_layout_of(keys)), mend=_with_lists_quoted)


def _titles_of(line: str) -> list[str] | None:
    titles = line.lstrip("# ").split()
    is_likely = titles and titles[0].lower() in ("entity", "gpu", "date", "time", "timestamp")
    return titles if is_likely and _layout_of(table.keys(titles)) else None


def recognises(head: str) -> bool:
    lines = (head[at : at + 2000].partition("\n")[0] for at in islice(lines_with(head, _WORDS), 50))
    unstamped = (line_stamps.split(line)[1] for line in lines)
    return bool(_TABLE.find(head) or any(map(_titles_of, unstamped)))


def read(source: TraceFile, builder: TraceBuilder) -> None:
    monitor, notes = Readings(builder), builder.notes
    for line in re.findall(f"^{HOST_LINE}.*", source.head(), re.M):
        stated.take(line, notes)
    notes.hardware = stated.last(notes, "gpu")
    interval = readings.parsed([stated.last(notes, "interval")])[0]
    monitor.interval = interval if interval > 0 else None
    notes.stated = {}  # they are not of a CPU
    notes.tool = ""  # until a layout shows it
    if any(map(_TABLE.find, source.growing_heads())):
        for rows in _TABLE.samples(source):
            _add(monitor, rows.header.titles, rows.texts, notes, rows.dialect.decimal_comma)
    else:
        for titles, cells in _text_rows(source):
            _add(monitor, titles, table.texts_in(cells, len(titles)), notes)
    monitor.finish()


def _text_rows(source: TraceFile) -> Iterator[tuple[list[str], list[str]]]:
    """Titles, and the cells of many rows under them. A tool repeats its header now and then."""
    titles, cells, header = list[str](), list[str](), ""
    has_units, name_at = False, 0
    added = [_LINE_STAMP] if line_stamps.are_in(source.head()) else []
    for text in source.lines():
        stamp, line = line_stamps.split(text) if added else ("", text)
        row = (_AMD_UNITS.sub("", line) if has_units else line).split()
        if name_at and (extra := len(row) - len(titles)) > 0:
            row[name_at : name_at + extra + 1] = [" ".join(row[name_at : name_at + extra + 1])]
        if len(row) == len(titles) > 1 and (row[0].isdigit() or row[1].isdigit()):
            if source.ends_mid_line:
                above = cells[-1 - len(added)] if cells else ""
                row[-1] = "N/A" if source.check_last_number(row[-1], above) else row[-1]
            cells += [*row, stamp] if added else row
            if len(cells) > _CELLS_AT_ONCE:
                yield titles + added, cells
                cells = []
        elif line != header and (new_titles := _titles_of(line)):
            yield from [(titles + added, cells)] if cells else ()
            # DCGM writes an entity as two words, and a GPU's name as several.
            titles = ["kind"] * (new_titles[0].lower() == "entity") + new_titles
            cells, header = [], line
            has_units = not line.lstrip().startswith("#")
            name_at = titles.index("DVNAM") if "DVNAM" in titles else 0
        elif line != header and not re.match(r"\s*(#|ID\b|dmon was stopped)", line, re.I):
            source.skip(line)
    yield from [(titles + added, cells)] if cells else ()


def _add(
    monitor: Readings,
    titles: list[str],
    column: table.Texts,
    notes: Notes,
    decimal_comma: bool = False,
) -> None:
    keys = table.keys(titles)
    layout = _layout_of(keys)
    assert layout
    notes.tool = layout.tool
    gpus = monitor.numbered(*_gpus(monitor, keys, column))
    samples, firsts = monitor.samples_of(gpus)
    monitor.stamps += _stamps(keys, column, firsts)
    for place in (n for n, key in enumerate(keys) if key in ("name", "dvnam")):
        notes.hardware = ", ".join(sorted({name.strip() for name in column(place)[1]}))
    for key in (key for key in layout.fields if key in keys):
        codes, texts = column(keys.index(key))
        is_whole = layout.tool == "amd-smi" or layout.fields[key] == _CLOCK
        values = readings.parsed(_without_marks(texts) if is_whole else texts, decimal_comma)[codes]
        monitor.add(Field(titles[keys.index(key)], *layout.fields[key]), samples, gpus, values)


def _without_marks(texts: list[str]) -> list[str]:
    """Ungroups a column that its tool prints as whole numbers, where 1.980 must be thousands."""
    marked = [text for text in texts if "." in text or "," in text]
    if all(_THOUSANDS.match(text) for text in marked):
        return [re.sub("[.,]", "", text) for text in texts]
    return texts


def _gpus(monitor: Readings, keys: list[str], column: table.Texts) -> tuple[Indices, list[str]]:
    if not (key := next((key for key in _GPU_KEYS if key in keys), None)):
        return monitor.unnamed.by_place(_stamps(keys, column, np.arange(len(column(0)[0]))))
    codes, names = column(keys.index(key))
    names = [name.strip() for name in names]
    if "kind" in keys:
        kinds, kind_names = column(keys.index("kind"))
        codes = kinds * len(names) + codes
        names = [f"{kind} {name}" for kind in kind_names for name in names]
    for n, name in enumerate(names):
        kind, _, number = name.rpartition(" ")
        kind = _ENTITIES.get(kind.upper(), kind or "GPU")
        names[n] = f"{kind} {number}" if number.isdigit() else name
    return codes, names


def _stamps(keys: list[str], column: table.Texts, firsts: Indices) -> list[float]:
    time_keys: list[str] = [key for key in ("date", "time", "timestamp") if key in keys]
    parts = [column(keys.index(key)) for key in time_keys or [_LINE_STAMP] if key in keys]
    texts = [[known[code] for code in codes[firsts].tolist()] for codes, known in parts]
    if not texts:
        return [np.nan] * len(firsts)
    return [readings.stamp(" ".join(pieces)) for pieces in zip(*texts, strict=True)]
