"""A short trial picks each kernel's fastest variant, once for each cache level.

No variant wins everywhere: the best DRAM reader runs at half the speed of the plain loop in L1.
"""

import itertools
import math
from collections.abc import Callable
from statistics import median

from extractors.kernels.knobs import AUTO
from extractors.kernels.points import Point, host_names
from extractors.model.fingerprint import Params, Value
from extractors.model.host import Host
from extractors.store.manifest import Trial

_TURNS = (1, 1, 2, 4)  # that each variant gets in each round of a race
_OUT_OF_REACH = 0.85  # of the leader's speed
_TIED = 0.99  # following a smaller lead would only make two runs disagree
_MOST_IN_A_RACE = 12  # combinations of knobs, which bounds a trial's time
_NEAR_LLC = 4  # times the level below; a guest may own little more of the LLC than that


def _nearest_level(point: Point, host: Host) -> str:
    capacities = host.capacities(point.placement.cpus(host))
    for level, capacity in capacities.items():
        if point.footprint <= capacity:
            is_far = point.footprint > _NEAR_LLC * capacities.get(level - 1, capacity)
            return f"L{level} far" if is_far and level > 2 and not host.device else f"L{level}"
    return "DRAM"


def settle(points: list[Point], host: Host, speed: Callable[[Point], float]) -> list[Trial]:
    """Replaces every `auto` knob in place, and returns a record of each trial."""
    alike: dict[tuple[object, ...], list[Point]] = {}
    for point in points:
        if AUTO in point.params.values():
            others = (v for knob, v in point.params.items() if knob not in ("size", "stride"))
            alike.setdefault((_nearest_level(point, host), point.kernel, *others), []).append(point)

    records = []
    for (level, *_), members in alike.items():
        sample = sorted(members, key=lambda member: member.footprint)[(len(members) - 1) // 2]
        if host.is_gpu and level == "DRAM":  # just past the cache, a shape could win by hitting it
            sample = max(members, key=lambda member: member.footprint)
        if "size" in sample.params:
            dram = host_names(host, sample.placement.cpus(host))["DRAM"]
            size = min(int(sample.params["size"]), max(dram, sample.threads << 20))
            sample = sample.with_params({"size": size})
        records.append(trial := _trial(sample, str(level), host.processor.vendor, speed))
        for member in members:
            member.params |= trial["chosen"]
    return records


def _trial(sample: Point, level: str, vendor: str, speed: Callable[[Point], float]) -> Trial:
    """Finds the fastest variant, starting from the usual winner at this level."""
    every = sample.model.variants(level, vendor)
    options = {knob: values for knob, values in every.items() if sample.params.get(knob) == AUTO}
    seen: dict[tuple[tuple[str, Value], ...], list[float]] = {}

    def measure(variant: Params) -> float:
        result = speed(sample.with_params(variant))
        seen.setdefault(tuple(variant.items()), []).append(result)
        return result

    best = {knob: values[0] for knob, values in options.items()}
    for knobs in _raced_together(options):
        combinations = itertools.product(*(options[knob] for knob in knobs))
        best = _race(
            [best | dict(zip(knobs, combination, strict=True)) for combination in combinations],
            measure,
        )
    tried = [dict(key) | {"speed": round(median(speeds), 2)} for key, speeds in seen.items()]
    return Trial(
        kernel=sample.kernel, level=level, threads=sample.threads, chosen=best, tried=tried
    )


def _raced_together(options: dict[str, list[Value]]) -> list[list[str]]:
    """Knobs in groups, as they interact: a prefetch that slows two streams can speed up eight."""
    groups: list[list[str]] = []
    for knob in reversed(options):
        joined = [knob, *(groups[0] if groups else [])]
        if math.prod(len(options[name]) for name in joined) <= _MOST_IN_A_RACE:
            groups[:1] = [joined]
        else:
            groups.insert(0, [knob])
    return groups


def _race(variants: list[Params], measure: Callable[[Params], float]) -> Params:
    """The fastest variant. They take turns, to meet the same drift, and slower ones drop out."""
    speeds: dict[int, list[float]] = {index: [] for index in range(len(variants))}
    for number, turns in enumerate(_TURNS):
        if len(speeds) == 1:
            break
        for index in [*speeds] * turns:
            speeds[index].append(measure(variants[index]))
        # One disturbed turn must not put the fastest out, so the first rounds go by the best turn.
        score = max if number < 2 else median
        ranked = sorted(speeds, key=lambda index: -score(speeds[index]))
        floor = _OUT_OF_REACH * score(speeds[ranked[0]]) if number else 0
        leaders = ranked[: max(3, len(ranked) * 2 // 3 if number == 0 else len(ranked) // 2)]
        speeds = {n: runs for n, runs in speeds.items() if n in leaders and score(runs) >= floor}
    if len(speeds) > 1:
        fastest = max(map(median, speeds.values()))
        speeds = {n: runs for n, runs in speeds.items() if median(runs) >= _TIED * fastest}
    return variants[min(speeds)]
