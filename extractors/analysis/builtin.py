"""The published fingerprints that ship with perfprint."""

import functools

from extractors.analysis.fingerprint_files import from_document
from extractors.base import documents
from extractors.base.paths import CONFIGS
from extractors.model.fingerprint import Fingerprint

KINDS = ("production", "benchmark")


@functools.cache
def _document(kind: str) -> documents.Document:
    return documents.read(CONFIGS / "fingerprints" / f"{kind}.yaml")


def builtin_fingerprints() -> dict[str, Fingerprint]:
    """By name, production services first. Each call makes them anew, for its caller to keep."""
    by_name = {}
    for kind in KINDS:
        document = _document(kind)
        for entry in document.data:
            described = documents.Document(document.name, entry | {"kind": kind})
            by_name[entry["name"]] = from_document(described, entry["name"])
    return by_name
