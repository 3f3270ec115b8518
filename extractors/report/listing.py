"""What ships with perfprint."""

from collections.abc import Callable
from typing import Any

from extractors.analysis import builtin
from extractors.base import documents
from extractors.kernels import config
from extractors.kernels.model import KernelModel
from extractors.kernels.registry import kernels
from extractors.model import catalog
from extractors.report.fingerprints import show_fingerprint
from extractors.report.terminal import heading, say, table

_INTERNAL = {"always_named", "follows_host", "tries"}

Entries = list[dict[str, Any]]


def contents() -> dict[str, Entries]:
    return {
        "fingerprints": [each.to_dict(True) for each in builtin.builtin_fingerprints().values()],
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
    found = kernel.model_dump(include={"name", "description"})
    found["knobs"] = {
        name: knob.model_dump(exclude=_INTERNAL) for name, knob in kernel.knobs.items()
    }
    if "threads" in kernel.knobs:
        found["axis"] = kernel.model_dump(include={"axis"}, exclude={"axis": _INTERNAL}).get("axis")
    return found


def show_one(name: str) -> None:
    fingerprint = builtin.builtin_fingerprints()[name]
    show_fingerprint(fingerprint)
    say(f"{fingerprint.description} ({fingerprint.kind})")
    say(f"Source: {fingerprint.citation}")
    say(f"Caveat: {fingerprint.caveat}")


def _show_fingerprints(entries: Entries) -> None:
    for kind in builtin.KINDS:
        heading(f"Fingerprints: {kind}")
        chosen = (each for each in entries if each["kind"] == kind)
        rows = ([each["name"], each["hardware"], str(len(each["features"]))] for each in chosen)
        table(["Name", "Hardware", ">Features"], rows)
    say("`perfprint list NAME` gives one's figures, source and caveat.", "dim")


def _show_sweeps(entries: Entries) -> None:
    heading("Sweeps")
    table(["Name", "Description"], ([each["name"], each["description"]] for each in entries))


def _show_kernels(entries: Entries) -> None:
    def knobs(chosen: dict[str, Any]) -> None:
        rows = ([name, knob["default"], knob["help"]] for name, knob in chosen.items())
        table(["Knob", "Default", "Meaning"], rows)

    first = entries[0]["knobs"]
    common = {k: v for k, v in first.items() if all(each["knobs"].get(k) == v for each in entries)}
    if common:
        heading("Knobs of every kernel")
        knobs(common)
    for each in entries:
        heading(f"Kernel {each['name']}: {each['description']}")
        own = {name: knob for name, knob in each["knobs"].items() if name not in common}
        if own := own | ({"a to z": each["axis"]} if each.get("axis") else {}):
            knobs(own)


def _show_features(entries: Entries) -> None:
    heading("Features")
    table(["Name", "Unit", "Meaning"], ([e["name"], e["unit"], e["description"]] for e in entries))


SECTIONS: dict[str, Callable[[Entries], None]] = {
    "fingerprints": _show_fingerprints,
    "sweeps": _show_sweeps,
    "kernels": _show_kernels,
    "gpu_kernels": _show_kernels,
    "features": _show_features,
}
