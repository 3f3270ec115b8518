"""One file with all that it takes to judge an event table, and nothing that names the host."""

import json
import re
from typing import Any

from extractors.base import documents
from extractors.base.files import system_text
from extractors.base.version import __version__
from extractors.doctor.diagnosis import Diagnosis
from extractors.doctor.validation import Validation
from extractors.model.counters import sysfs
from extractors.model.host import ROOT

_SETTINGS = ("perf_event_paranoid", "nmi_watchdog")


def as_json(diagnosis: Diagnosis, validation: Validation) -> str:
    # Fields are picked one by one: a message can hold a path, and a kernel's release a name.
    host, plan = diagnosis.host, validation.plan or diagnosis.plan
    release = re.match(r"[\d.]*", host.kernel)
    document = {
        "format": documents.FORMAT,
        "perfprint": __version__,
        "host": host.model_dump(include={"arch", "processor", "virtual", "smt", "nodes"})
        | {
            "kernel": release and release[0],
            "cpus": len(host.cpus),
            "sockets": len({cpu.socket for cpu in host.cpus}),
            "cache_bytes": host.capacities([host.cpus[0].id]),
        }
        | {name: system_text(ROOT / "proc/sys/kernel" / name) for name in _SETTINGS},
        "checks": {name: check.cause or "ok" for name, check in diagnosis.checks.items()},
        "pmus": _pmus(),
        "counters": plan.model_dump(
            mode="json", include={"mode", "table", "passes", "meters", "apart", "gaps", "silent"}
        ),
        "validation": [finding.to_dict() for finding in validation.findings],
        "counts_per_iteration": validation.counts,
    }
    return json.dumps(document, indent=1) + "\n"


def _pmus() -> dict[str, dict[str, Any]]:
    """Of each kind of PMU: how many there are, and the first one's formats and aliases."""
    kinds: dict[str, dict[str, Any]] = {}
    for pmu in sysfs.pmus(ROOT):
        if (kind := re.sub(r"(_\d+)+$", "", pmu.name)) not in kinds:
            kinds[kind] = {"instances": 0} | {
                part: {
                    file.name: system_text(file) for file in sorted(pmu.folder.glob(f"{part}/*"))
                }
                for part in ("format", "events")
            }
        kinds[kind]["instances"] += 1
    return kinds
