"""Other tools' measurements of a host. A format is a module with `recognises` and `read`."""

import io
from pathlib import Path
from typing import Any, Protocol

from extractors import files
from extractors.documents import Document
from extractors.errors import InputError
from extractors.host_figures import HostFigures, merged
from extractors.readers.hosts import lmbench, membench, mlc, stream
from extractors.readers.source import Source

MAX_BYTES = 4 << 20
KNOWN = "sc-membench, lmbench's lat_mem_rd, Intel MLC or STREAM"


class HostFormat(Protocol):
    def recognises(self, text: str) -> bool: ...

    def read(self, source: Source) -> dict[str, Any]: ...


FORMATS: tuple[HostFormat, ...] = (stream, mlc, lmbench, membench)


def read(path: Path) -> HostFigures | None:
    """None if it is no known tool's. One file may hold the output of several."""
    text, name = io.StringIO(files.read_text(path, MAX_BYTES), newline=None).read(), str(path)
    found = []
    for tool in (each for each in FORMATS if each.recognises(text)):
        if not (figures := tool.read(Source(name, io.BytesIO(text.encode())))):
            raise InputError(f"{name}: it ends before the first result. Run the tool again.")
        found.append(Document(name, figures).validate(HostFigures))
    if len(found) > 1:
        return Document(name, merged(found)).validate(HostFigures)
    return found[0] if found else None
