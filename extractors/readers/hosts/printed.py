"""Numbers, units and lines as memory benchmarks print them."""

import re
from collections.abc import Iterator

from extractors.readers.source import TraceFile, cut_warning

NUMBER = r"(\d{1,12}(?:[.,]\d{1,20})?(?:[eE][-+]?\d\d)?)"
UNIT = r"([KMGT]i?)B(?:ytes)?"  # as in MB, GiB or MiBytes
FAILED_VALIDATION = "STREAM failed its own check of its results. Build it again"
# A judgement, for a latency that TLB misses, prefetching or the LLC may have moved.
ROUGH_LATENCY = {"uncertainty": {"dram_latency_ns": 0.4}}
_LAST_NUMBER = re.compile(r"(?<=[\s=;])\d+(?:[.,](\d*))?$")


def bytes_in(prefix: str) -> float:
    """The bytes in a unit, from the group that `UNIT` matched."""
    base = 1024.0 if len(prefix) == 2 else 1000.0
    return base ** ("kmgt".index(prefix[0].lower()) + 1)


def whole_lines(source: TraceFile, notes: list[str], decimals: int = 1) -> Iterator[str]:
    """The lines, less a number that the file ends in before it has so many decimals."""
    for line in source.lines():
        last = _LAST_NUMBER.search(line) if source.ends_mid_line else None
        if last and len(last[1] or "") < decimals:
            notes.append(cut_warning(last[0], is_left_out=True))
            yield line[: last.start()]
        else:
            yield line
