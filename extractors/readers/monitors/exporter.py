"""dcgm-exporter's Prometheus text: one scrape, scrapes one after another, or stamped samples."""

import functools
import math
import re

import numpy as np

from extractors.base.errors import InputError
from extractors.model.trace import Floats, Indices, Mask
from extractors.model.trace_builder import TraceBuilder
from extractors.readers.monitors import readings
from extractors.readers.monitors.readings import SLICE, Field, Readings
from extractors.readers.signs import Sign
from extractors.readers.source import TraceFile
from extractors.readers.timeline import LATEST_SECOND

_BUSY_RATIO = "DEV_GPU_UTIL_RATIO"
# Each of DCGM's fields: its feature, and the factor for each name that it has had, after
# `DCGM_FI_`. The second names came with DCGM 4.7. A third is the first exporter's, after `dcgm_`.
# Of two fields for one feature, the first is better.
_FIELDS: tuple[tuple[str, dict[str, float]], ...] = (
    ("gpu_busy_fraction", {"DEV_GPU_UTIL": 0.01, _BUSY_RATIO: 1, "GPU_UTILIZATION": 0.01}),
    ("gpu_busy_fraction", {"PROF_GR_ENGINE_ACTIVE": 1, "PROF_GR_ENGINE_UTIL_RATIO": 1}),
    (
        "memory_busy_fraction",
        {"DEV_MEM_COPY_UTIL": 0.01, "DEV_MEMORY_UTIL_RATIO": 1, "MEM_COPY_UTILIZATION": 0.01},
    ),
    ("sm_active_fraction", {"PROF_SM_ACTIVE": 1, "PROF_SM_UTIL_RATIO": 1}),
    ("sm_occupancy", {"PROF_SM_OCCUPANCY": 1, "PROF_SM_OCCUPANCY_RATIO": 1}),
    ("tensor_active_fraction", {"PROF_PIPE_TENSOR_ACTIVE": 1, "PROF_TENSOR_UTIL_RATIO": 1}),
    ("dram_utilization", {"PROF_DRAM_ACTIVE": 1, "PROF_DRAM_UTIL_RATIO": 1}),
    ("gpu_watts", {"DEV_POWER_USAGE": 1, "DEV_BOARD_POWER_WATTS": 1, "POWER_USAGE": 1}),
    ("gpu_clock_ghz", {"DEV_SM_CLOCK": 1e-3, "DEV_SM_CLOCK_HERTZ": 1e-9, "SM_CLOCK": 1e-3}),
)
_SCALES = {name: scale for _, scales in _FIELDS for name, scale in scales.items()}
_ONLY_SINCE_4_7 = ("DEV_MEMORY_UTIL_RATIO", "DEV_SM_CLOCK_HERTZ")
# The exporter repeats these on each MIG slice.
_OF_WHOLE_GPU = {
    name
    for feature, names in _FIELDS
    if feature in ("gpu_watts", "gpu_clock_ghz")
    for name in names
}
_SAMPLE = re.compile(
    rf"(DCGM_(?:FI_)?(?:{'|'.join(_SCALES)}))(\{{.*\}})[ \t]+(\S+)(?:[ \t]+([\d.]+))?[ \t]*\n", re.I
)
_SIGN = Sign(["dcgm_"], rf".*DCGM_(?:FI_\w+|{'|'.join(_SCALES)})\{{")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_UNKNOWN_UNIT = (
    f"nothing shows the unit of DCGM_FI_{_BUSY_RATIO}, which is a percentage in DCGM 4.6 and a "
    "ratio since. Give whole scrapes, with one version of DCGM for each host."
)

recognises = _SIGN.find


def read(source: TraceFile, builder: TraceBuilder) -> None:
    known: dict[tuple[str, str], int] = {}  # by name and labels
    series, texts, stamps = list[int](), list[str](), list[str]()
    for passage in source.passages():
        for name, labels, value, stamp in _SAMPLE.findall(passage):
            if source.check_last_number(stamp or value, stamps[-1] if stamps else ""):
                continue  # it lacks all or part of the stamp that the others have
            series.append(known.setdefault((name.upper(), labels), len(known)))
            texts.append(value)
            stamps.append(stamp)
        builder.check_size(len(series))
    monitor = Readings(builder)
    if series:
        names = [re.sub("^DCGM_(FI_)?", "", title) for title, _ in known]
        titles = {name: title for name, (title, _) in zip(names, known, strict=True)}
        labelled = [{k.lower(): v for k, v in _LABEL.findall(labels)} for _, labels in known]
        models = {labels.get("modelname", "") for labels in labelled}
        builder.notes.hardware = ", ".join(sorted(models - {""}))
        codes, values = np.array(series, np.intp), readings.parsed(texts)
        hosts = [*map(_host, labelled)]
        name_of = functools.partial(_gpu, names_host=len({*hosts}) > 1)
        gpus = monitor.numbered(codes, [*map(name_of, names, labelled)])
        times = readings.parsed(stamps)
        samples, monitor.stamps = (
            _by_scrape(series) if np.isnan(times).any() else _by_time(codes, times)
        )
        scales = _scales(names, hosts, codes, values)
        values *= scales[codes]
        for feature, aliases in _FIELDS:
            rows = (np.isin(names, [*aliases]) & ~np.isnan(scales))[codes]
            if rows.any():
                title = " or ".join(titles[name] for name in aliases if name in titles)
                monitor.add(Field(title, feature), samples[rows], gpus[rows], values[rows])
        if np.isnan(scales).all():
            raise InputError(f"{source.name}: {_UNKNOWN_UNIT}")
        if np.isnan(scales).any():
            builder.notes.warn(f"Some readings are left out: {_UNKNOWN_UNIT}")
    monitor.finish()


def _scales(names: list[str], hosts: list[str], codes: Indices, values: Floats) -> Floats:
    """The factor of each series, or NaN if its unit is unknown.

    DEV_GPU_UTIL_RATIO is a ratio since DCGM 4.7, but in 4.6 it was a whole percentage. A scrape
    does not state its version, so each host's readings must show it.
    """
    scales = np.array([_SCALES[name] for name in names], float)
    is_busy_ratio = np.array(names) == _BUSY_RATIO

    def hosts_with(is_wanted: Mask) -> set[str]:
        return {hosts[n] for n in np.unique(codes[is_wanted & is_busy_ratio[codes]])}

    percentages = hosts_with((values > 1) & (values <= 100))
    ratios = hosts_with((values > 0) & (values < 1))
    ratios |= {host for host, name in zip(hosts, names, strict=True) if name in _ONLY_SINCE_4_7}
    with_ones = hosts_with(values == 1)
    for n in np.flatnonzero(is_busy_ratio).tolist():
        is_percentage, is_ratio = hosts[n] in percentages, hosts[n] in ratios
        if is_percentage and not is_ratio:
            scales[n] = 0.01
        elif is_percentage or (hosts[n] in with_ones and not is_ratio):
            scales[n] = math.nan
    return scales


def _host(labels: dict[str, str]) -> str:
    return labels.get("hostname") or labels.get("instance", "")


def _gpu(field: str, labels: dict[str, str], names_host: bool) -> str:
    name = f"GPU {labels['gpu']}" if "gpu" in labels else labels.get("uuid", "GPU")
    if labels.get("gpu_i_id") and field not in _OF_WHOLE_GPU:
        name += f" {SLICE} instance {labels['gpu_i_id']}"
    return f"{_host(labels)} {name}" if names_host else name


def _by_scrape(series: list[int]) -> tuple[Indices, list[float]]:
    """Each reading's sample, and the samples' stamps. A series that comes again begins one."""
    samples, seen, count = [], set[int](), 1
    for code in series:
        if code in seen:
            seen.clear()
            count += 1
        seen.add(code)
        samples.append(count - 1)
    return np.array(samples, np.intp), [math.nan] * count


def _by_time(series: Indices, times: Floats) -> tuple[Indices, list[float]]:
    """As `_by_scrape`, from stamps. Hosts are scraped at different moments of one interval."""
    seconds = times / 1000 if times.max() > LATEST_SECOND else times
    order = np.lexsort((seconds, series))
    steps = np.diff(seconds[order])[np.diff(series[order]) == 0]
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else math.inf
    starts = np.full(series.max() + 1, math.inf)
    np.minimum.at(starts, series, seconds)
    turns = np.round((seconds - starts[series]) / step) + (starts[series] - seconds.min()) // step
    used, samples = np.unique(turns, return_inverse=True)
    return samples, (seconds.min() + used * np.nan_to_num(step, posinf=0)).tolist()
