"""A fitted proxy, as a sweep of one point or as stand-alone C."""

import math
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from extractors import files, paths
from extractors.errors import InputError
from extractors.jobs.sweep import SweepJob
from extractors.kernels.registry import kernels, with_role
from extractors.store.fits import Fit, describe

_SLICE_MS = 100
_SOURCES = (
    *("export/main.c", "export/Makefile", "kernels/mixture.c", "kernels/mixture.h"),
    *("harness/pattern.h", "harness/simd.h"),
)
_OF_THE_HARNESS = ("threads", "pages", "node", "cpu_node")


def job_for(fit: Fit, seconds: float, knobs: Mapping[str, object], **settings: Any) -> SweepJob:
    if not fit.kernel:
        raise InputError(
            f"This is a fit of your own command. Run that with: {describe(fit.params)}"
        )
    if settings.get("llc_size") is None and fit.is_simulated:
        settings["llc_size"] = fit.llc_bytes
    settings["simulator"] = settings.get("simulator") or fit.simulator
    repeats = min(max(5, math.ceil(seconds * 1e3 / _SLICE_MS)), 10_000)
    settings |= {"device": fit.device, "provenance": fit.provenance()}
    job = SweepJob.of(
        None, fit.user_kernel or fit.kernel, {**fit.params, **knobs}, repeats, **settings
    )
    assert job.config
    job.config.name, job.config.slice_ms = "replay", min(max(seconds * 1e3 / repeats, 1), 60_000)
    return job


def export(fit: Fit, folder: Path) -> None:
    if not (model := kernels().get(fit.kernel)) or model.role != "proxy":
        raise InputError("Only a fit of the mix kernel can be exported.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds something. Choose a new or empty folder.")
    header = _knobs_header(fit)
    files.make_folder(folder)
    for source in (paths.MICROBENCH / name for name in _SOURCES):
        files.create(folder / source.name, source.read_bytes())
    files.create(folder / "knobs.h", header)


def _knobs_header(fit: Fit) -> str:
    """Every value passes its knob's own check, so a stored fit cannot put code in the file."""
    given = {"size": 256 << 20} | fit.params
    try:
        knobs = {
            n: k.parse(str(given.get(n, k.default)), {})
            for n, k in with_role("proxy").knobs.items()
        }
    except ValueError as error:
        raise InputError(f"The stored fit is damaged: {error}.") from None
    threads = int(knobs["threads"])
    knobs["size"] = max(int(knobs["size"]) // threads >> 15, 1) << 15
    fields = "".join(
        f"    .{n} = {value}, \\\n" for n, value in knobs.items() if n not in _OF_THE_HARNESS
    )
    provenance = re.sub(r"[^\w .,:;()-]", "_", fit.provenance(), flags=re.A)
    comment = textwrap.fill(provenance, 96, initial_indent=" * ", subsequent_indent=" * ")
    return (
        f"/*\n{comment}\n */\n#pragma once\n\n"
        f"#define THREADS {threads}\n#define HUGE_PAGES {int(knobs['pages'] != 'small')}\n"
        f"#define WARM_BYTES {min(2 * fit.llc_bytes, int(knobs['size']))}.0\n"
        f"#define KNOBS {{ \\\n{fields}}}\n"
    )
