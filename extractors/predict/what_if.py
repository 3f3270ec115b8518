"""A host with some of its figures changed."""

import re
from collections.abc import Mapping
from dataclasses import replace

from extractors import documents
from extractors.caller import argument
from extractors.documents import Document
from extractors.errors import InputError, choices, nearest, quoted
from extractors.host_figures import HostFigures
from extractors.predict.machine import Machine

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


def changed(machine: Machine, changes: Mapping[str, str]) -> Machine:
    for key, value in changes.items():
        try:
            machine = _with(machine, key, value.lower())
        except ValueError as error:
            raise InputError(f"{argument('what_if')} {key}: {error}") from None
    return machine


def _with(machine: Machine, key: str, value: str) -> Machine:
    if key in _WORDS and value not in _WORDS[key]:
        raise ValueError(f"{quoted(value)} is not known. {choices(value, _WORDS[key])}")
    if key == "pages":
        return replace(machine, huge_pages=value == "huge")
    if key == "neighbour":
        return replace(machine, has_neighbour=True)
    if key == "cores":
        return replace(machine, cores=_cores(machine, value))
    if key == "dram_bandwidth":
        if not (machine.dram.has_peak or _FACTOR.fullmatch(value)):
            raise ValueError("the host's own is not known, so give a factor, as in 2x.")
        return replace(
            machine, dram=machine.dram.scaled(_factor(key, value, machine.dram.gbps[-1]))
        )

    caches = machine.caches
    ns, sizes = dict(caches.latency_ns), dict(caches.bytes)
    if key == "clock":  # the LLC and DRAM have clocks of their own
        factor = _factor(key, value, 1 / machine.cycle_ns)
        machine = replace(machine, cycle_ns=machine.cycle_ns / factor)
        ns |= {level: min(ns[level] / factor, ns["llc"]) for level in ("l1", "l2")}
    elif key == "dram_latency":
        ns["dram"] *= _factor(key, value, ns["dram"])
        if ns["dram"] < ns["llc"]:
            raise ValueError(f"that is quicker than the host's LLC, at {ns['llc']:.3g} ns.")
    else:
        sizes[key] *= _factor(key, value, sizes[key])
    return replace(machine, caches=replace(caches, latency_ns=ns, bytes=sizes))


def _cores(machine: Machine, value: str) -> int:
    if not _FACTOR.fullmatch(value):
        return int(_value("cores", value))
    if not machine.cores:
        raise ValueError("the host does not give its cores, so give a number, not a factor.")
    return int(_value("cores", str(round(machine.cores * _factor("cores", value, 1)))))


def _factor(key: str, value: str, present: float) -> float:
    if not (found := _FACTOR.fullmatch(value)):
        return _value(key, value) / present
    factor = float(documents.number(found[1]))
    if not 1 / _LARGEST_FACTOR <= factor <= _LARGEST_FACTOR:
        raise ValueError(f"give a factor between {1 / _LARGEST_FACTOR}x and {_LARGEST_FACTOR}x.")
    return factor


def _value(key: str, value: str) -> float:
    figures = Document(argument("what_if"), {key: value}).validate(HostFigures)
    return float(getattr(figures, HostFigures.synonyms.get(key, key)))
