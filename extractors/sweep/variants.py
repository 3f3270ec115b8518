"""A short trial picks each kernel's fastest variant, once for each cache level.

No variant wins everywhere: the best DRAM reader runs at half the speed of the plain loop in L1.
"""

import statistics
from collections.abc import Callable

from extractors.fingerprint import Params, Value
from extractors.host import Host
from extractors.kernels.knobs import AUTO
from extractors.kernels.points import Point, host_names
from extractors.store.manifest import Trial

_CLEAR_WIN = 1.03  # a smaller lead is noise, and following it would make two runs disagree
_REMATCHES = 2
_NEAR_LLC = 4  # times the level below; a guest may own little more of the LLC than that


def _nearest_level(point: Point, host: Host) -> str:
    capacities = host.capacities(point.placement.cpus(host))
    for level, capacity in capacities.items():
        if point.footprint <= capacity:
            far = level > 2 and point.footprint > _NEAR_LLC * capacities.get(level - 1, capacity)
            return f"L{level}{' far' if far else ''}"
    return "DRAM"


def settle(points: list[Point], host: Host, speed: Callable[[Point], float]) -> list[Trial]:
    """Replaces every `auto` knob in place, and returns a record of each trial."""
    alike: dict[tuple[object, ...], list[Point]] = {}
    for point in points:
        if AUTO in point.params.values():
            others = (
                value for knob, value in point.params.items() if knob not in ("size", "stride")
            )
            alike.setdefault((_nearest_level(point, host), point.kernel, *others), []).append(point)

    records = []
    for (level, *_), members in alike.items():
        sample = sorted(members, key=lambda each: each.footprint)[(len(members) - 1) // 2]
        if "size" in sample.params:
            dram = host_names(host, sample.placement.cpus(host))["DRAM"]
            size = min(int(sample.params["size"]), max(dram, sample.threads << 20))
            sample = sample.with_params({"size": size})
        records.append(trial := _trial(sample, str(level), host.processor.vendor, speed))
        for member in members:
            member.params |= trial["chosen"]
    return records


def _trial(sample: Point, level: str, vendor: str, speed: Callable[[Point], float]) -> Trial:
    """Starts from the usual winner at this level, and changes one knob at a time."""
    options = sample.model.variants(level, vendor)
    seen: dict[tuple[tuple[str, Value], ...], list[float]] = {}

    def measure(variant: Params) -> float:
        result = speed(sample.with_params(variant))
        seen.setdefault(tuple(variant.items()), []).append(result)
        return result

    best = {knob: options[knob][0] for knob in options if sample.params.get(knob) == AUTO}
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
    tried = [dict(key) | {"speed": round(max(found), 2)} for key, found in seen.items()]
    return Trial(
        kernel=sample.kernel, level=level, threads=sample.threads, chosen=best, tried=tried
    )
