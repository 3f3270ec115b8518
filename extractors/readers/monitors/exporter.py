"""dcgm-exporter's Prometheus text: one scrape, scrapes one after another, or stamped samples."""

import functools
import math
import re

import numpy as np

from extractors.readers.monitors import readings
from extractors.readers.monitors.readings import SLICE, Field, Readings
from extractors.readers.source import Source
from extractors.trace import Floats, Indices
from extractors.trace_builder import TraceBuilder

# Of two for one feature, the first is better.
_FIELDS = (
    Field("DCGM_FI_DEV_GPU_UTIL", "gpu_busy_fraction", 0.01),
    Field("DCGM_FI_PROF_GR_ENGINE_ACTIVE", "gpu_busy_fraction"),
    Field("DCGM_FI_DEV_MEM_COPY_UTIL", "memory_busy_fraction", 0.01),
    Field("DCGM_FI_PROF_SM_ACTIVE", "sm_active_fraction"),
    Field("DCGM_FI_PROF_SM_OCCUPANCY", "sm_occupancy"),
    Field("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "tensor_active_fraction"),
    Field("DCGM_FI_PROF_DRAM_ACTIVE", "dram_utilization"),
    Field("DCGM_FI_DEV_POWER_USAGE", "gpu_watts"),
    Field("DCGM_FI_DEV_SM_CLOCK", "gpu_clock_ghz", 0.001),
)
_NAMES = "|".join(each.title.removeprefix("DCGM_FI_") for each in _FIELDS)
_SAMPLE = re.compile(rf"(DCGM_FI_(?:{_NAMES}))(\{{.*\}})[ \t]+(\S+)(?:[ \t]+([\d.]+))?[ \t]*\n")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_MILLISECONDS_FROM = 1e11


def recognises(head: str) -> bool:
    return bool(re.search(r"DCGM_FI_\w+\{", head))


def read(source: Source, builder: TraceBuilder) -> None:
    known: dict[tuple[str, str], int] = {}  # by name and labels
    series, texts, stamps = list[int](), list[str](), list[str]()
    for passage in source.passages():
        for name, labels, value, stamp in _SAMPLE.findall(passage):
            is_cut = source.ends_mid_line and source.doubt_last_number(stamp or value)
            series.append(known.setdefault((name, labels), len(known)))
            texts.append("" if is_cut else value)
            stamps.append(stamp)
        builder.check_size(len(series))
    found = Readings("DCGM")
    if series:
        labelled = [
            dict(_LABEL.findall(labels.replace("Hostname=", "hostname="))) for _, labels in known
        ]
        models = {each.get("modelName", "") for each in labelled}
        builder.notes.hardware = ", ".join(sorted(models - {""}))
        codes, values = np.array(series, np.intp), readings.parsed(texts)
        name_of = functools.partial(_gpu, names_host=len({*map(_host, labelled)}) > 1)
        gpus = found.numbered(codes, [*map(name_of, labelled)])
        times = readings.parsed(stamps)
        samples, found.stamps = (
            _by_scrape(series) if np.isnan(times).any() else _by_time(codes, times)
        )
        for field in _FIELDS:
            own = np.array([name == field.title for name, _ in known])[codes]
            if own.any():
                found.add(field, samples[own], gpus[own], values[own])
    found.into(builder)


def _host(labels: dict[str, str]) -> str:
    return labels.get("hostname") or labels.get("instance", "")


def _gpu(labels: dict[str, str], names_host: bool) -> str:
    name = f"GPU {labels['gpu']}" if "gpu" in labels else labels.get("UUID", "GPU")
    name += f" {SLICE} instance {labels['GPU_I_ID']}" if labels.get("GPU_I_ID") else ""
    return f"{_host(labels)} {name}" if names_host else name


def _by_scrape(series: list[int]) -> tuple[Indices, list[float]]:
    """A series that comes again begins the next scrape."""
    samples, seen, count = [], set[int](), 1
    for each in series:
        if each in seen:
            seen.clear()
            count += 1
        seen.add(each)
        samples.append(count - 1)
    return np.array(samples, np.intp), [math.nan] * count


def _by_time(series: Indices, times: Floats) -> tuple[Indices, list[float]]:
    """Hosts are scraped at different moments of one interval."""
    seconds = times / 1000 if times.max() > _MILLISECONDS_FROM else times
    order = np.lexsort((seconds, series))
    steps = np.diff(seconds[order])[np.diff(series[order]) == 0]
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else math.inf
    starts = np.full(series.max() + 1, math.inf)
    np.minimum.at(starts, series, seconds)
    turns = np.round((seconds - starts[series]) / step) + (starts[series] - seconds.min()) // step
    used, samples = np.unique(turns, return_inverse=True)
    return samples, (seconds.min() + used * np.nan_to_num(step, posinf=0)).tolist()
