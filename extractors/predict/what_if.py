"""A host with some of its figures changed."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from extractors.base import documents
from extractors.base.caller import argument
from extractors.base.documents import Document
from extractors.base.errors import InputError, choices, nearest, quoted
from extractors.model.host_figures import HostFigures, with_figures
from extractors.predict.host_model import HostModel, machine_of

# These take a factor, or a value as a host file would give it.
_FIGURES = ("llc", "l2", "dram_latency", "dram_bandwidth", "clock", "cores")
_WORDS = {"pages": ("huge", "small"), "neighbour": ("stream",)}
_SYNONYMS = {"l3": "llc", "neighbor": "neighbour"}
KEYS = (*_FIGURES, *_WORDS)
_FACTOR = re.compile(r"(\d{0,9}[.,]?\d{1,9}) *[x\u00d7]")
_LARGEST_FACTOR = 1000


def normalised(changes: Mapping[str, object]) -> dict[str, str]:
    found = {}
    for given, value in changes.items():
        key = re.sub(r"[\s-]+", "_", given.strip().lower())
        if (key := _SYNONYMS.get(key, key)) not in KEYS:
            hint = f' Did you mean "{meant}"?' if (meant := nearest(key, KEYS)) else ""
            raise InputError(
                f"{argument('what_if')}: there is no key {quoted(given)}.{hint} "
                f"The keys are: {', '.join(KEYS)}."
            )
        if key in found:
            raise InputError(f"{argument('what_if')}: {key} is given twice. Keep one.")
        if not (text := str(value).strip()):
            example = _WORDS.get(key, ("2x",))[0]
            raise InputError(f"{argument('what_if')} {key}: give a value, as in {key}={example}.")
        found[key] = text
    return found


@dataclass(frozen=True)
class Changed:
    machine: HostModel
    # The least and the most by which the changes can multiply the speed of one copy alone.
    limits: tuple[float, float] = (1, 1)
    is_same_host: bool = True  # so that the errors in what was not changed cancel


def changed(baseline: HostModel, changes: Mapping[str, str]) -> Changed:
    """Each change is made to the host's figures, just as `load_host` would make it."""
    typed: dict[str, Any] = {}
    least, most = 1.0, 1.0
    for key, value in changes.items():
        try:
            figures, (low, high) = _figures_for(baseline, key, value.lower())
        except ValueError as error:
            raise InputError(f"{argument('what_if')} {key}: {error}") from None
        typed |= figures
        least, most = least * low, most * high

    host, where = baseline.figures, argument("what_if")
    if _FACTOR.fullmatch(changes.get("clock", "").lower()):  # of an estimated clock, if need be
        host = host.model_copy(update={"clock_ghz": 1 / baseline.cycle_ns})
    figures_now = with_figures(host, Document(where, typed).validate(HostFigures), where)
    machine = replace(machine_of(figures_now), has_neighbour="neighbour" in changes)
    if "clock" in changes and not host.clock_ghz:  # a real clock against an estimated one
        return Changed(machine, (0, math.inf), is_same_host=False)
    return Changed(machine, (least, most))


def _figures_for(
    machine: HostModel, key: str, value: str
) -> tuple[dict[str, object], tuple[float, float]]:
    """The figure that a change sets, and the limits of its effect on one copy's speed."""
    if key in _WORDS and value not in _WORDS[key]:
        raise ValueError(f"{quoted(value)} is not known. {choices(value, _WORDS[key])}")
    if key == "neighbour":
        return {}, (1, 1)
    if key == "pages":
        return {key: value}, _any_gain((value == "huge") - machine.huge_pages)

    present = _present(machine, key)
    wanted = _wanted(key, value, present)
    if key == "cores":
        return {key: round(wanted)}, (1, 1)
    if key in ("llc", "l2"):
        sizes = [present or 0]
        if not _FACTOR.fullmatch(value):  # the real size may be on either side of an assumed one
            sizes += machine.caches.limits.get(key, ())
        return {key: round(wanted)}, (
            _any_gain(wanted - max(sizes))[0],
            _any_gain(wanted - min(sizes))[1],
        )
    if not present:
        return {key: wanted}, (0, 1)  # a peak can only hold one copy back
    if key == "dram_latency" and wanted < (llc_ns := machine.caches.latency_ns["llc"]):
        raise ValueError(f"that is quicker than the host's LLC, at {llc_ns:.3g} ns.")
    # Nothing speeds a program up by more than it was sped up itself.
    gain = present / wanted if key == "dram_latency" else wanted / present
    return {key: wanted}, (min(1, gain), max(1, gain))


def _any_gain(sign: float) -> tuple[float, float]:
    return (0 if sign < 0 else 1), (math.inf if sign > 0 else 1)


def _present(machine: HostModel, key: str) -> float | None:
    return {
        "llc": machine.caches.bytes["llc"],
        "l2": machine.caches.bytes["l2"],
        "dram_latency": machine.caches.latency_ns["dram"],
        "dram_bandwidth": float(machine.dram.gbps[-1]) if machine.dram.has_peak else None,
        "clock": 1 / machine.cycle_ns,
        "cores": machine.cores,
    }[key]


def _wanted(key: str, value: str, present: float | None) -> float:
    if not (found := _FACTOR.fullmatch(value)):
        figures = Document(argument("what_if"), {key: value}).validate(HostFigures)
        return float(getattr(figures, HostFigures.synonyms.get(key, key)))
    factor = float(documents.number(found[1]))
    if not 1 / _LARGEST_FACTOR <= factor <= _LARGEST_FACTOR:
        raise ValueError(f"give a factor between {1 / _LARGEST_FACTOR}x and {_LARGEST_FACTOR}x.")
    if not present:
        raise ValueError("the host does not give its own, so give a value, not a factor.")
    return factor * present
