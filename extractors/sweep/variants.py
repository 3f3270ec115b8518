"""A short trial picks each streaming kernel's fastest variant, once for each cache level.

No variant wins everywhere: the best DRAM reader runs at half the speed of the plain loop in L1.
"""

import statistics
from collections.abc import Callable

from extractors.host import Host
from extractors.kernels.points import Point, host_names
from extractors.kernels.registry import AUTO, Value

Variant = dict[str, Value]

_PREFETCH_BYTES = 512
_IN_CORE: Variant = {"streams": 1, "prefetch": 0, "nontemporal": False}
_FAR: Variant = {"streams": 8, "prefetch": _PREFETCH_BYTES, "nontemporal": False}
# One Zen core can fill its die's link to memory, and more streams then only cost about a tenth.
_FAR_ON_AMD: Variant = {"streams": 2, "prefetch": 0, "nontemporal": False}
_CLEAR_WIN = 1.03  # a smaller lead is noise, and following it would make two runs disagree
_REMATCHES = 2
_NEAR_LLC = 4  # times the level below; a guest may own little more of the LLC than that


def level_of(point: Point, host: Host) -> str:
    capacities = host.capacities(point.placement.cpus(host))
    for level, capacity in capacities.items():
        if point.footprint <= capacity:
            far = level > 2 and point.footprint > _NEAR_LLC * capacities.get(level - 1, capacity)
            return f"L{level}{' far' if far else ''}"
    return "DRAM"


def settle(
    points: list[Point], host: Host, speed: Callable[[Point], float]
) -> list[dict[str, object]]:
    """Replaces every `auto` knob in place, and returns a record of each trial."""
    alike: dict[tuple[object, ...], list[Point]] = {}
    for point in points:
        if AUTO in point.params.values():
            others = (
                value for knob, value in point.params.items() if knob not in ("size", "stride")
            )
            alike.setdefault((level_of(point, host), point.kernel, *others), []).append(point)

    records: list[dict[str, object]] = []
    for (level, *_), members in alike.items():
        sample = members[0].model_copy(deep=True)
        size = statistics.median_low(member.footprint for member in members)
        dram = host_names(host, sample.placement.cpus(host))["DRAM"]
        sample.params["size"] = min(size, max(dram, sample.number("threads") << 20))
        best, speeds = _trial(sample, str(level), host.processor.vendor, speed)
        for member in members:
            member.params |= best
        records.append(
            {"kernel": sample.kernel, "level": level, "threads": sample.number("threads")}
            | {"chosen": best, "tried": speeds}
        )
    return records


def _trial(
    sample: Point, level: str, vendor: str, speed: Callable[[Point], float]
) -> tuple[Variant, list[dict[str, object]]]:
    """Starts from the usual winner at this level, and changes one knob at a time."""
    in_core = level in ("L1", "L2")
    far = _FAR_ON_AMD if vendor == "amd" else _FAR
    usual = (_IN_CORE if in_core else far) | {"nontemporal": level == "DRAM"}
    options: dict[str, list[Value]] = {
        # Non-temporal stores would take a cache-sized point to DRAM.
        "nontemporal": [True, False] if level == "DRAM" else [False],
        "prefetch": [0] if in_core else [0, _PREFETCH_BYTES, 4 * _PREFETCH_BYTES],
        "streams": [1, 2, 4, 8],
    }
    if sample.device == "gpu":
        usual, options = (
            {"block": 256, "blocks": 8},
            {"blocks": [2, 8, 32], "block": [128, 256, 512]},
        )
    seen: dict[tuple[tuple[str, Value], ...], list[float]] = {}

    def measure(variant: Variant) -> float:
        result = speed(sample.model_copy(update={"params": sample.params | variant}))
        seen.setdefault(tuple(variant.items()), []).append(result)
        return result

    best = {knob: usual[knob] for knob in options if sample.params.get(knob) == AUTO}
    best_speed = measure(best)
    for knob in list(best):
        for rival in (best | {knob: value} for value in options[knob] if value != best[knob]):
            if (rival_speed := measure(rival)) < _CLEAR_WIN * best_speed:
                continue
            # Side by side again, since the host's speed drifts by more than the variants differ.
            pairs = [(measure(rival), measure(best)) for _ in range(_REMATCHES)]
            if all(theirs > ours for theirs, ours in pairs):
                best, best_speed = rival, statistics.median([rival_speed, *(p[0] for p in pairs)])
            else:
                best_speed = max(best_speed, *(ours for _, ours in pairs))
    return best, [dict(key) | {"speed": round(max(found), 2)} for key, found in seen.items()]
