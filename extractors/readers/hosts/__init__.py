"""Other tools' measurements of a host. A new format is a module, and a row of `FORMATS`."""

import io
from pathlib import Path
from typing import Any, Protocol

from extractors.base import files
from extractors.base.documents import Document
from extractors.base.errors import InputError
from extractors.model.host_figures import HostFigures, merged
from extractors.readers.hosts import (
    babelstream,
    hpcc,
    lmbench,
    lmbench_summary,
    membench,
    mlc,
    stream,
    tinymembench,
)
from extractors.readers.source import TraceFile, decode

MAX_BYTES = 4 << 20  # far past any of these tools' output


class HostReader(Protocol):
    def recognises(self, text: str, /) -> object:
        """Something true if the text holds this tool's output."""

    def read(self, source: TraceFile) -> dict[str, Any]:
        """The host's figures. Raises InputError, with the cause, if there are none."""


# Where one file holds several, a later one's figure wins.
FORMATS: dict[str, HostReader] = {
    "tinymembench": tinymembench,
    "lmbench's summary": lmbench_summary,
    "BabelStream": babelstream,
    "HPC Challenge": hpcc,
    "STREAM": stream,
    "Intel MLC": mlc,
    "lmbench's lat_mem_rd": lmbench,
    "sc-membench": membench,
}
KNOWN = " or ".join(", ".join(reversed(FORMATS)).rsplit(", ", 1))


def read(path: Path) -> HostFigures | None:
    """The figures of every known tool whose output is in the file. None if there is none."""
    data = io.StringIO(files.read_text(path, MAX_BYTES), newline=None).read().encode()
    text, name = decode(data), str(path)
    measured, refusals = [], []
    for tool in (tool for tool in FORMATS.values() if tool.recognises(text)):
        try:
            figures = tool.read(TraceFile(name, io.BytesIO(data)))
            measured.append(Document(name, figures).validate(HostFigures))
        except InputError as refusal:
            refusals.append(refusal)
    if refusals and not measured:
        raise refusals[0]
    if not measured:
        return None
    together = merged(measured)
    together["notes"] += map(str, refusals)
    return Document(name, together).validate(HostFigures)
