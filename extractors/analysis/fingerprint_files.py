"""Reads a fingerprint that was saved or written by hand, and checks that it is possible."""

from extractors.base import caller, documents
from extractors.base.documents import Document
from extractors.base.errors import InputError, nearest, quoted
from extractors.model import catalog, conditions
from extractors.model.fingerprint import Fingerprint, with_busy_cpus


def from_document(document: Document, default_name: str) -> Fingerprint:
    fingerprint = document.validate(Fingerprint)
    fingerprint.name = fingerprint.name or default_name
    _warn_of_unknown_keys(fingerprint, document)
    fingerprint.share_conditions()
    _check_limits(fingerprint, document)
    if "dram_gbps_per_core" in fingerprint.features:
        return fingerprint
    return with_busy_cpus(fingerprint, fingerprint.cores)


def _warn_of_unknown_keys(fingerprint: Fingerprint, document: Document) -> None:
    known = {*documents.keys_of(Fingerprint), *conditions.KEYS} - {"conditions"}
    for key in fingerprint.model_extra or ():
        warning = (
            f"{document.where((key,))}: unknown key {quoted(key)}, which is ignored. "
            f'The nearest known key is "{nearest(key, known, likeness=0)}".'
        )
        fingerprint.warnings = [*dict.fromkeys([*fingerprint.warnings, warning])]
        caller.current().warn(warning)


def _check_limits(fingerprint: Fingerprint, document: Document) -> None:
    for name, feature in fingerprint.features.items():
        spec = catalog.features()[name]
        lowest, highest = feature.target
        if lowest < 0 or highest > spec.limit_for(feature.source):
            remedy = "Write a share as 0.25 or 25%." if spec.kind == "share" else "Check the unit."
            raise InputError(
                f"{document.where(('features', name))}: {name} must be between 0 and "
                f"{spec.at_most:g} ({spec.unit}), not {highest if lowest >= 0 else lowest:g}. "
                + remedy
            )
