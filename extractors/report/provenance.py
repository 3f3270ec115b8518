"""Where, when and how a page's figures were measured."""

import datetime
import shlex
from collections.abc import Sequence

from extractors.analysis.inputs import Input
from extractors.base import caller
from extractors.base.errors import abridged, plural
from extractors.base.version import __version__
from extractors.report import answers
from extractors.store import folder as store
from extractors.store.manifest import Manifest


def facts_of(inputs: Sequence[Input]) -> dict[str, str]:
    """The facts at the top of a page, by title. Where the inputs differ, each is named."""
    per_input = [_of_one(loaded) for loaded in inputs]
    facts = {}
    for title in dict.fromkeys(title for stated in per_input for title in stated):
        told = [
            (loaded.name, stated[title])
            for loaded, stated in zip(inputs, per_input, strict=True)
            if title in stated
        ]
        is_shared = len(told) == len(inputs) and len({text for _, text in told}) == 1
        facts[title] = told[0][1] if is_shared else "\n".join(f"{n}: {text}" for n, text in told)
    return facts


def of_the_page() -> dict[str, str]:
    today = datetime.datetime.now(datetime.timezone.utc).date().isoformat()
    command = _command(caller.current().command_line)
    return {"This page": f"Made on {today} by perfprint {__version__}, with {command}"}


def _command(words: Sequence[str]) -> str:
    return shlex.join(["perfprint", *words[1:]]) if words else "the Python API"


def _manifests(loaded: Input) -> list[Manifest]:
    if loaded.run:
        return [loaded.run.manifest]
    if not (loaded.path and loaded.path.is_dir()):
        return []
    folders = [loaded.path]
    if loaded.fleet:
        folders = [f for f in sorted(loaded.path.iterdir()) if f.name not in loaded.fleet.failed]
    return [store.read_manifest(folder) for folder in folders if store.is_run(folder)]


def _of_one(loaded: Input) -> dict[str, str]:
    figures = {"Figures": answers.sources_of(loaded.workloads)}
    if not (manifests := _manifests(loaded)):
        whole, stated = loaded.workloads[0], loaded.trace.notes.date if loaded.trace else ""
        origin = {"Recorded with": whole.tool or "", "Published in": whole.citation}
        return {
            "Host": whole.hardware or "not stated in the file",
            "Measured on": stated or "not stated in the file",
            **{title: text for title, text in origin.items() if text},
        } | figures
    hosts = dict.fromkeys(
        f"{host.hostname} ({host.processor.name}"
        + (")" if host.device else f", {plural(len(host.cpus), 'CPU')})")
        for host in (manifest.host for manifest in manifests)
    )
    dates = sorted({manifest.created[:10] for manifest in manifests})
    first = manifests[0]
    # A fleet's hosts hold their worker's command line, which means nothing to a reader.
    command = f"A {first.kind} on each host" if loaded.fleet else _command(first.command)
    return {
        "Host": abridged(hosts, 4),
        "Measured on": " to ".join(dict.fromkeys([dates[0], dates[-1]])),
        "Recorded with": f"{command} (version {first.perfprint})",
    } | figures
