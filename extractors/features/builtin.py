"""The published fingerprints that ship with perfprint."""

import functools

from extractors import documents
from extractors.fingerprint import Fingerprint, from_document
from extractors.paths import CONFIGS

KINDS = ("production", "benchmark")


@functools.cache
def _shipped() -> dict[str, Fingerprint]:
    found = {}
    for kind in KINDS:
        document = documents.read(CONFIGS / "fingerprints" / f"{kind}.yaml")
        for entry in document.data:
            described = documents.Document(document.name, entry | {"kind": kind})
            found[entry["name"]] = from_document(described, entry["name"])
    return found


def builtin_fingerprints() -> dict[str, Fingerprint]:
    """By name, production services first."""
    return {name: each.model_copy(deep=True) for name, each in _shipped().items()}
