"""BabelStream on a CPU, as text or CSV. It prints no thread count."""

import re
from typing import Any

from extractors.base.errors import quoted
from extractors.readers import numbers, table
from extractors.readers.hosts import triad
from extractors.readers.hosts.printed import NUMBER, UNIT, bytes_in, whole_lines
from extractors.readers.hosts.triad import TriadRun
from extractors.readers.source import TraceFile, line_of

_SIGN = re.compile(rf"^[ \t]*(BabelStream\b|Function[ \t]+{UNIT}/s)", re.I | re.M)
_TITLES = re.compile(rf"\s*Function\s+{UNIT}/s", re.I)
_ROW = re.compile(rf"\s*(Copy|Mul|Triad)\s+{NUMBER}", re.I)
_TRIAD_ONLY = re.compile(rf"\s*Bandwidth \({UNIT}/s\): *{NUMBER}", re.I)
_TOTAL_SIZE = re.compile(rf"\s*Total size: *{NUMBER} *{UNIT}", re.I)
_RATE_COLUMN = re.compile(rf"(?:max_)?{UNIT}_per_sec", re.I)
_KERNELS = {"copy": "copy", "mul": "scale", "triad": "triad"}
_MODEL = re.compile(r"^[ \t]*Implementation: *(.*)", re.I | re.M)
_GPU_MODEL = re.compile(r"CUDA|HIP|HC\b|Thrust|OpenCL|SYCL|GPU|Target", re.I)
_DEVICE = re.compile(r"^[ \t]*Using \w+ device:? *(.*)", re.I | re.M)
_CPU_NAME = re.compile(r"\b(CPU|Xeon|EPYC|Processor|pthread)\b", re.I)
_FAILED = re.compile(r"Validation failed|FAILED validation", re.I)
_ON_THE_CPU = "BabelStream is taken to have run on the CPU. An offloading build prints the same."


def _is_header(keys: list[str]) -> bool:
    return {"function", "n_elements", "sizeof"} <= {*keys} and any(map(_RATE_COLUMN.match, keys))


_TABLE = table.Table(["sizeof"], _is_header)


def recognises(text: str) -> bool:
    return bool(_SIGN.search(text) or _TABLE.find(text))


def read(source: TraceFile) -> dict[str, Any]:
    text = source.text()
    _refuse_a_gpu(source, text)
    if failure := _FAILED.search(text):
        cause = "BabelStream failed its check of its results. Build it again"
        raise source.error(cause, line_of(failure))
    notes = [] if _DEVICE.search(text) else [_ON_THE_CPU]
    dialect = _TABLE.find(text)
    runs = _csv_runs(source, dialect, notes) if dialect else _text_runs(source, notes)
    if not (runs := [run for run in runs if run.gbps.get("triad", 0) > 0]):
        raise source.error("BabelStream's output has no rate for Triad. Run it with that kernel")
    if {model.strip().lower() for model in _MODEL.findall(text)} == {"serial"}:
        for run in runs:
            run.threads = 1
    return triad.figures_of(runs, "BabelStream", notes)


def _refuse_a_gpu(source: TraceFile, text: str) -> None:
    """Goes by the device's name where there is one, since OpenCL and SYCL also run on CPUs."""
    devices = [*_DEVICE.finditer(text)]
    signs = [device for device in devices if not _CPU_NAME.search(device[1])]
    if not devices:
        signs = [model for model in _MODEL.finditer(text) if _GPU_MODEL.search(model[1])]
    if signs:
        raise source.error(
            f"this BabelStream run is of a GPU or another device, {quoted(signs[0][1].strip())}, "
            "and not of the host's memory. Run its OpenMP model on the CPU",
            line_of(signs[0]),
        )


def _text_runs(source: TraceFile, notes: list[str]) -> list[TriadRun]:
    runs: list[TriadRun] = []
    unit, size = 0.0, None
    for line in whole_lines(source, notes):
        if match := _TOTAL_SIZE.match(line):
            size = numbers.decimal(match[1]) * bytes_in(match[2])
        elif match := _TITLES.match(line):
            runs.append(TriadRun(array_bytes=size))
            unit, size = bytes_in(match[1]), None
        elif unit and (match := _ROW.match(line)):
            runs[-1].gbps.setdefault(
                _KERNELS[match[1].lower()], numbers.decimal(match[2]) * unit / 1e9
            )
        elif match := _TRIAD_ONLY.match(line):
            gbps = numbers.decimal(match[2]) * bytes_in(match[1]) / 1e9
            runs.append(TriadRun({"triad": gbps}, array_bytes=size))
    return runs


def _csv_runs(source: TraceFile, dialect: table.Dialect, notes: list[str]) -> list[TriadRun]:
    runs: list[TriadRun] = []
    keys: list[str] = []
    for line in source.lines():
        cells = table.cells(line, dialect.delimiter)
        row = dict(zip(keys, cells, strict=False))
        if _is_header(table.keys(cells)):
            keys = table.keys(cells)
            runs.append(TriadRun())
        elif kernel := _KERNELS.get(row.get("function", "").lower()):
            column = next(filter(None, map(_RATE_COLUMN.match, keys)))
            rate, elements, size = (
                numbers.cell(row.get(key, ""), dialect.decimal_comma)
                for key in (column.string, "n_elements", "sizeof")
            )
            if len(cells) < len(keys) or not rate * elements * size > 0:
                notes.append(f"Line {source.line} is cut short or has no rate, and is left out.")
                continue
            if kernel in runs[-1].gbps:  # runs under one header
                runs.append(TriadRun())
            runs[-1].gbps[kernel] = rate * bytes_in(column[1]) / 1e9
            runs[-1].array_bytes = 3 * elements * size
    return runs
