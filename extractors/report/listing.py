"""What ships with perfprint."""

from collections.abc import Callable
from typing import Any

from extractors.analysis import builtin
from extractors.base import documents
from extractors.base.errors import InputError, choices, quoted
from extractors.kernels import config
from extractors.kernels.model import KernelModel
from extractors.kernels.registry import kernels
from extractors.model import catalog
from extractors.report import fingerprints
from extractors.report.blocks import Footnote, Parts, Section, Table

_INTERNAL = {"always_named", "follows_host", "tries"}

_LISTED_BY_DEFAULT = ("fingerprints", "sweeps", "kernels")

Entries = list[dict[str, Any]]


def sections(name: str | None) -> Parts:
    """`name` is a kind of thing, as in `kernels`, or one built-in fingerprint."""
    _check(name)
    if fingerprint := builtin.builtin_fingerprints().get(name or ""):
        yield from fingerprints.sections(fingerprint)
        yield f"{fingerprint.description} ({fingerprint.kind})"
        yield f"Source: {fingerprint.citation}"
        yield f"Caveat: {fingerprint.caveat}"
        return
    contents = _contents()
    for kind in [name] if name else _LISTED_BY_DEFAULT:
        yield from _SECTIONS[kind](contents[kind])


def to_dict(name: str | None) -> dict[str, Any]:
    _check(name)
    if fingerprint := builtin.builtin_fingerprints().get(name or ""):
        return {"format": documents.FORMAT} | fingerprint.to_dict(nested=True)
    contents = _contents()
    return {"format": documents.FORMAT} | ({name: contents[name]} if name else contents)


def _check(name: str | None) -> None:
    if name and name not in (known := [*_SECTIONS, *builtin.builtin_fingerprints()]):
        raise InputError(f"There is no {quoted(name)}. {choices(name, known)}")


def _contents() -> dict[str, Entries]:
    return {
        "fingerprints": [
            shipped.to_dict(True) for shipped in builtin.builtin_fingerprints().values()
        ],
        "sweeps": [
            {"name": name, "description": documents.read(path).data["description"]}
            for name, path in config.builtin_sweeps().items()
        ],
        "kernels": [*map(_described, kernels().values())],
        "gpu_kernels": [*map(_described, kernels("gpu").values())],
        "features": [
            {"name": name} | spec.model_dump(include={"description", "unit", "kind", "tolerance"})
            for name, spec in catalog.features().items()
        ],
    }


def _described(kernel: KernelModel) -> dict[str, Any]:
    entry = kernel.model_dump(include={"name", "description"})
    entry["knobs"] = {
        name: knob.model_dump(exclude=_INTERNAL) for name, knob in kernel.knobs.items()
    }
    if "threads" in kernel.knobs:
        entry["axis"] = kernel.model_dump(include={"axis"}, exclude={"axis": _INTERNAL}).get("axis")
    return entry


def _fingerprints(entries: Entries) -> Parts:
    for kind in builtin.KINDS:
        chosen = (entry for entry in entries if entry["kind"] == kind)
        rows = [[entry["name"], entry["hardware"], str(len(entry["features"]))] for entry in chosen]
        yield Section(f"Fingerprints: {kind}", [Table(["Name", "Hardware", ">Features"], rows)])
    yield Footnote("`perfprint list NAME` gives one's figures, source and caveat.")


def _sweeps(entries: Entries) -> Parts:
    rows = [[entry["name"], entry["description"]] for entry in entries]
    yield Section("Sweeps", [Table(["Name", "Description"], rows)])


def _kernels(entries: Entries) -> Parts:
    def section(title: str, knobs: dict[str, Any]) -> Section:
        rows = [[name, knob["default"], knob["help"]] for name, knob in knobs.items()]
        return Section(title, [Table(["Knob", "Default", "Meaning"], rows)] if rows else [])

    common = {
        name: knob
        for name, knob in entries[0]["knobs"].items()
        if all(kernel["knobs"].get(name) == knob for kernel in entries)
    }
    if common:
        yield section("Knobs of every kernel", common)
    for kernel in entries:
        knobs = {name: knob for name, knob in kernel["knobs"].items() if name not in common}
        if kernel.get("axis"):
            knobs["a to z"] = kernel["axis"]
        yield section(f"Kernel {kernel['name']}: {kernel['description']}", knobs)


def _features(entries: Entries) -> Parts:
    rows = [[entry["name"], entry["unit"], entry["description"]] for entry in entries]
    yield Section("Features", [Table(["Name", "Unit", "Meaning"], rows)])


_SECTIONS: dict[str, Callable[[Entries], Parts]] = {
    "fingerprints": _fingerprints,
    "sweeps": _sweeps,
    "kernels": _kernels,
    "gpu_kernels": _kernels,
    "features": _features,
}
