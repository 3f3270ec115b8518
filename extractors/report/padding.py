"""Einsum points that differ only in their padding, side by side."""

from collections import defaultdict
from functools import partial

from extractors.kernels.einsum.spec import NO_PAD
from extractors.kernels.registry import model_of
from extractors.model.fingerprint import Feature, Fingerprint
from extractors.report import plots
from extractors.report.blocks import Block, Plot, Section, Table, starred, value
from extractors.report.context import Context

Pair = tuple[Fingerprint, Fingerprint]  # with remainder loops, and padded

_NOTICEABLE = 0.02  # a smaller change of speed is called the same


def _pairs(points: list[Fingerprint]) -> list[Pair]:
    alike: dict[object, dict[object, Fingerprint]] = defaultdict(dict)
    for point in (point for point in points if "copy_fraction" in point.features):
        rest = tuple(item for item in point.params.items() if item[0] != "pad")
        alike[rest][point.params.get("pad")] = point
    return [
        (by_pad[NO_PAD], point)
        for by_pad in alike.values()
        for pad, point in by_pad.items()
        if NO_PAD in by_pad and pad != NO_PAD
    ]


def _varied(pairs: list[Pair]) -> list[str]:
    names = dict.fromkeys(name for _, padded in pairs for name in padded.params)
    return [name for name in names if len({padded.params.get(name) for _, padded in pairs}) > 1]


def _verdict(plain: Feature, padded: Feature) -> str:
    """Whether padding pays. For a clear verdict, each median lies outside the other's spread."""
    slow, fast = sorted((plain, padded), key=lambda speed: speed.value)
    if fast.value < (1 + _NOTICEABLE) * slow.value:
        return "the same"
    if slow.high is None or fast.low is None or fast.value < slow.high or slow.value > fast.low:
        return "unclear"
    return "better" if fast is padded else "worse"


def table(points: list[Fingerprint]) -> Table | None:
    return _side_by_side(pairs) if (pairs := _pairs(points)) else None


def _side_by_side(pairs: list[Pair]) -> Table:
    varied, rows = _varied(pairs), []
    for plain, padded in pairs:
        before, after = (point.features["gflops"] for point in (plain, padded))
        shown = [f"{name}={padded.params[name]}" for name in varied if name in padded.params]
        shares = (padded.features[n].value for n in ("wasted_flop_fraction", "copy_fraction"))
        rows.append(
            [
                " ".join(shown) or padded.name,
                starred(value(before), plain),
                starred(value(after), padded),
                *(f"{share:.0%}" for share in shares),
                f"{after.value / before.value - 1:+.0%}",
                _verdict(before, after),
            ]
        )
    return Table(
        ["Point", ">Remainders", ">Padded", ">Wasted", ">Copying", ">Change", "Padding is"],
        rows,
        "Useful GFLOP/s (timed). Wasted is a share of the arithmetic, and copying of the time.",
    )


def section(context: Context) -> Section | None:
    if not (pairs := _pairs(context.subject.workloads)):
        return None
    blocks: list[Block] = [_side_by_side(pairs)]
    match [name for name in _varied(pairs) if name != "pad"]:
        case [axis] if axis not in model_of(pairs[0][0]).knobs:
            curves: dict[str, dict[float, float]] = defaultdict(dict)
            for point in (point for pair in pairs for point in pair):
                extent = float(point.params[axis])
                curves[f"pad={point.params['pad']}"][extent] = point.features["gflops"].value
            series = {name: sorted(curve.items()) for name, curve in curves.items()}
            caption = (
                f"Speed (timed) by the extent of {axis}. Padding pays where its mark is higher."
            )
            blocks.insert(0, Plot("padding", caption, partial(plots.by_extent, series, axis)))
    return Section("Padding", blocks)
