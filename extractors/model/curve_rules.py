"""The curves that a workload may have, and the points that are possible on each."""

from extractors.base.documents import snake_case
from extractors.base.errors import choices, quoted
from extractors.base.units import format_size
from extractors.model import catalog
from extractors.model.conditions import SMALLEST_CACHE, check_cache_size

Points = list[tuple[float, float]]

WORKING_SET = "working_set_bytes"  # against seconds
_AGAINST_BYTES = ("llc_mpki", "llc_demand_mpki", "dram_bytes_per_ki", "l1i_mpki")
_AGAINST_ENTRIES = ("dtlb_mpki", "dtlb_mpki_huge_pages")
_NAMES = (*_AGAINST_BYTES, *_AGAINST_ENTRIES, WORKING_SET)
_PAGE = 4096  # the least memory that a process can touch
_MOST_TLB_ENTRIES = 1 << 16  # real TLBs have a few thousand, so more is a size in bytes
_SCATTER = 1.1  # the default tolerance of a rate: two measurements of one rate may differ so much


def usual_name(given: str) -> str:
    name = snake_case(given)
    if name not in _NAMES:
        raise ValueError(f"there is no curve {quoted(given)}. {choices(name, _NAMES)}")
    return name


def checked(name: str, points: Points) -> Points:
    """Raises ValueError for what cannot be. A rise that is within scatter is made level."""
    if name == WORKING_SET:
        if small := [size for _, size in points if 0 < size < _PAGE]:
            raise ValueError(
                f"no working set has only {small[0]:g} bytes. Give a unit, as in 200MiB"
            )
        return points
    for size, _ in points:
        if name in _AGAINST_BYTES:
            check_cache_size(size, SMALLEST_CACHE["l1d"])
        elif size > _MOST_TLB_ENTRIES:
            raise ValueError(f"no TLB has {size:.0f} entries. Give entries, not bytes, as in 1536")
    return _never_rising(name, points)


def _never_rising(name: str, points: Points) -> Points:
    spell = format_size if name in _AGAINST_BYTES else "{:g} entries".format
    floor = catalog.features()[name if name in _AGAINST_BYTES else "dtlb_mpki"].floor
    (size_at_lowest, lowest), level = points[0], []
    for size, value in points:
        if value > _SCATTER * lowest + floor:
            raise ValueError(
                f"the curve rises, from {lowest:.3g} at {spell(size_at_lowest)} to {value:.3g} at "
                f"{spell(size)}. A larger cache cannot miss more. "
                "Check that each point is [size, value]"
            )
        if value < lowest:
            size_at_lowest, lowest = size, value
        level.append((size, lowest))
    return level
