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
    """By title. Where the inputs differ, each is named."""
    each = [_of_one(found) for found in inputs]
    facts = {}
    for title in dict.fromkeys(title for own in each for title in own):
        told = [
            (found.name, own[title])
            for found, own in zip(inputs, each, strict=True)
            if title in own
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


def _manifests(found: Input) -> list[Manifest]:
    if found.run:
        return [found.run.manifest]
    if not (found.path and found.path.is_dir()):
        return []
    folders = [found.path]
    if found.fleet:
        folders = [e for e in sorted(found.path.iterdir()) if e.name not in found.fleet.failed]
    return [store.read_manifest(each) for each in folders if store.is_run(each)]


def _of_one(found: Input) -> dict[str, str]:
    figures = {"Figures": answers.sources_of(found.workloads)}
    if not (manifests := _manifests(found)):
        whole, stated = found.workloads[0], found.trace.notes.date if found.trace else ""
        origin = {"Recorded with": whole.tool or "", "Published in": whole.citation}
        return {
            "Host": whole.hardware or "not stated in the file",
            "Measured on": stated or "not stated in the file",
            **{title: text for title, text in origin.items() if text},
        } | figures
    hosts = dict.fromkeys(
        f"{host.hostname} ({host.processor.name}"
        + (")" if host.device else f", {plural(len(host.cpus), 'CPU')})")
        for host in (each.host for each in manifests)
    )
    dates = sorted({each.created[:10] for each in manifests})
    first = manifests[0]
    # A fleet's hosts hold their worker's command line, which means nothing to a reader.
    command = f"A {first.kind} on each host" if found.fleet else _command(first.command)
    return {
        "Host": abridged(hosts, 4),
        "Measured on": " to ".join(dict.fromkeys([dates[0], dates[-1]])),
        "Recorded with": f"{command} (version {first.perfprint})",
    } | figures
