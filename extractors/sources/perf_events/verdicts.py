"""What the doctor's validation found, remembered for this machine, kernel and event table."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from extractors.base import files, paths
from extractors.base.documents import Stored
from extractors.model.counters.tables import EventTable
from extractors.model.host import Host


class Verdict(Stored):
    passed: bool  # every event that is still in use met its known answer
    failed: dict[str, str] = {}  # by event key, why it is not used


def _path(host: Host, table: EventTable) -> Path:
    identity = f"{host.hostname} {host.kernel} {host.processor} {table.digest}"
    return paths.cache("verdicts") / f"{hashlib.sha256(identity.encode()).hexdigest()[:20]}.json"


def load(host: Host, table: EventTable) -> Verdict | None:
    try:
        return Verdict.model_validate_json(files.system_text(_path(host, table)))
    except ValidationError:
        return None


def save(host: Host, table: EventTable, verdict: Verdict) -> None:
    files.replace(_path(host, table), verdict.model_dump_json(indent=1))
