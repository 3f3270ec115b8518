"""The plots. Series differ by marker and line as well as by colour.

matplotlib is imported only when a plot is drawn, since most reports go to a terminal.
"""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from extractors.base.display import printable
from extractors.base.units import format_number, format_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Pairs = Sequence[tuple[float, float]]

BLUE, ORANGE, GREY = "#0b62a4", "#c2570c", "#59616b"
_OUT_OF_TOLERANCE: Any = {"color": ORANGE, "hatch": "///", "edgecolor": "white"}
_STYLE: Any = {
    "font.size": 10,
    "text.parse_math": False,
    "svg.hashsalt": "perfprint",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.markersize": 4.5,
}
_SERIES = {
    "color": [BLUE, ORANGE, "#2a7f3f", "#7a3e9d", GREY],
    "marker": [*"os^Dv"],
    "linestyle": ["-", "--", "-.", ":", "-"],
}


@contextmanager
def style() -> Iterator[None]:
    from matplotlib import rc_context, rcsetup

    look = _STYLE | {"axes.prop_cycle": rcsetup.cycler(**_SERIES)}
    with rc_context(look), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        yield


def encode(figure: Figure, kind: str) -> bytes:
    data = io.BytesIO()
    with style():
        figure.savefig(data, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else {})
    return data.getvalue()


def short(text: str, limit: int = 34) -> str:
    shown = printable(text)
    return shown if len(shown) <= limit else shown[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"


def _figure(height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure((5.2, height), layout="constrained")


def new_axes(x_label: str, y_label: str, log: str = "", height: float = 3.3) -> tuple[Figure, Axes]:
    from matplotlib.ticker import LogLocator, NullFormatter

    figure = _figure(height)
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label, **{f"{name}scale": "log" for name in log})
    for axis in (getattr(axes, f"{name}axis") for name in log):
        ticks = (1, 3) if log != "xy" or axis is axes.yaxis else (1,)
        axis.set_major_locator(LogLocator(subs=ticks))
        axis.set_major_formatter(lambda value, _: format_number(value))
        axis.set_minor_formatter(NullFormatter())
    return figure, axes


def label_sizes(axes: Axes) -> None:
    """For an x axis of bytes that spans many octaves."""
    from matplotlib.ticker import LogLocator

    axes.xaxis.set_major_locator(LogLocator(base=8, subs=(2,)))
    axes.xaxis.set_major_formatter(lambda size, _: format_size(size))
    axes.tick_params(axis="x", which="minor", length=0)


def _lines(axes: Axes, series: Mapping[str, Pairs], **look: Any) -> None:
    for label, pairs in series.items():
        axes.plot(*zip(*pairs, strict=True), label=short(label), **look)


def _with_legend(figure: Figure, columns: int) -> Figure:
    figure.legend(loc="outside lower center", ncols=columns)
    return figure


def _name_caches(axes: Axes, sizes: Mapping[str, float]) -> None:
    for level, size in sizes.items():
        axes.text(size, 1.01, level, transform=axes.get_xaxis_transform(), ha="center", color=GREY)


def by_size(
    series: Mapping[str, Pairs],
    y_label: str,
    measured: Mapping[str, float],
    claimed: Mapping[str, float],
) -> Figure:
    figure, axes = new_axes("Working set, bytes", y_label, "xy")
    _lines(axes, series)
    for sizes, line, kind in ((measured, "-", "measured"), (claimed, ":", "claimed")):
        for index, size in enumerate(sizes.values()):
            label = None if index else f"{kind} capacity"
            axes.axvline(size, color=GREY, linestyle=line, linewidth=1, label=label)
    _name_caches(axes, claimed)
    label_sizes(axes)
    return _with_legend(figure, 3)


def curve(
    series: Mapping[str, Pairs], x_label: str, y_label: str, caches: Mapping[str, float] | None
) -> Figure:
    """With `caches`, which may be empty, the x axis is in bytes."""
    from matplotlib.ticker import LogLocator

    figure, axes = new_axes(x_label, y_label, "x", 2.9)
    _lines(axes, series)
    for size in (caches or {}).values():
        axes.axvline(size, color=GREY, linestyle=":", linewidth=1)
    _name_caches(axes, caches or {})
    is_wide = axes.get_xlim()[1] > 100 * axes.get_xlim()[0]
    axes.xaxis.set_major_locator(LogLocator(base=4 if is_wide else 2))
    if caches is not None:
        axes.xaxis.set_major_formatter(lambda size, _: format_size(size))
    axes.tick_params(axis="x", which="minor", length=0)
    axes.set_ylim(0, 1.05 * max(axes.get_ylim()[1], 0.1))
    return _with_legend(figure, 2)


def heat_map(cells: Mapping[tuple[int, int], float], label: str) -> Figure:
    sizes, strides = (sorted(set(axis)) for axis in zip(*cells, strict=True))
    grid = np.array([[cells.get((size, stride), np.nan) for size in sizes] for stride in strides])
    figure, axes = new_axes(f"Working set. Cells are {label}", "Stride, bytes")
    image = axes.imshow(grid, cmap="Blues", norm="log", aspect="auto", origin="lower")
    axes.set_xticks(
        range(len(sizes)), [*map(format_size, sizes)], rotation=45 if len(sizes) > 6 else 0
    )
    axes.set_yticks(range(len(strides)), [*map(format_size, strides)])
    for (row, column), value in np.ndenumerate(grid):
        if value == value and len(sizes) <= 12:
            colour = "white" if float(np.asarray(image.norm(value))) > 0.6 else "black"
            axes.text(
                column, row, format_number(value), ha="center", va="center", color=colour, size=8
            )
    return figure


def memory_chart(boxes: Sequence[str], links: Sequence[str | None]) -> Figure:
    figure, axes = new_axes("", "", height=0.72 * len(boxes))
    axes.set(xlim=(0, 1), ylim=(len(boxes) - 0.7, -0.3))
    axes.axis("off")
    for row, name in enumerate(boxes):
        frame = {"boxstyle": "round,pad=0.4", "facecolor": "#e3edf7", "edgecolor": BLUE}
        axes.text(0.1, row, name, ha="center", va="center", weight="bold", bbox=frame)
    for row, text in enumerate(links):
        colour, line = (BLUE, "-") if text else (GREY, ":")
        arrow = {"arrowstyle": "<->", "color": colour, "linestyle": line}
        axes.annotate("", (0.1, row + 0.2), (0.1, row + 0.8), arrowprops=arrow)
        axes.text(0.2, row + 0.5, text or "unknown", va="center", color="black" if text else GREY)
    return figure


def roofline(
    bandwidths: Mapping[str, float],
    peaks: Mapping[str, float],
    placed: Mapping[str, tuple[float, float]],
) -> Figure:
    figure, axes = new_axes("FLOPs per byte of DRAM traffic", "GFLOP/s (timed)", "xy", 3.9)
    top, intensities = max(peaks.values()), [x for x, _ in placed.values()]
    left = min([0.05, *intensities]) / 2
    right = 4 * max([top / min(bandwidths.values()), *intensities])
    for name, gbps in bandwidths.items():
        label = f"{name} {format_number(gbps)} GB/s"
        axes.plot([left, top / gbps], [left * gbps, top], marker="", label=label)
    for name, gflops in sorted(peaks.items(), key=lambda peak: -peak[1]):
        label = f"{name} {format_number(gflops)} GFLOP/s"
        axes.plot([gflops / max(bandwidths.values()), right], [gflops] * 2, marker="", label=label)
    for (name, position), marker in zip(placed.items(), "oX^sD*", strict=False):
        label = short(name, 28)
        axes.plot(*position, marker=marker, linestyle="", color="black", markersize=7, label=label)
    axes.set_ylim(top=2 * top)
    return _with_legend(figure, 2)


def gaps(signed: Mapping[str, float]) -> Figure:
    """A bar for each feature's error, in tolerances. Those past the edge are cut off."""
    figure, axes = new_axes(
        "Error, in multiples of the tolerance", "", height=1 + 0.26 * len(signed)
    )
    edge = min(8, max(2, 1.15 * max(map(abs, signed.values()))))
    axes.axvspan(-1, 1, color="#e3edf7")
    for row, (name, gap) in enumerate(signed.items()):
        look: Any = {"color": BLUE} if abs(gap) <= 1 else _OUT_OF_TOLERANCE
        axes.barh(name, np.clip(gap, -edge, edge), 0.65, **look)
        side = "right" if gap > 0 else "left"
        axes.text(-np.sign(gap) * 0.1, row, f"{gap:+.1f}", va="center", ha=side, size=8)
    axes.set_xlim(-edge, edge)
    axes.invert_yaxis()
    return figure


def by_extent(series: Mapping[str, Pairs], axis: str) -> Figure:
    figure, axes = new_axes(f"Extent of {axis}, elements", "Useful GFLOP/s", "x")
    _lines(axes, series, linestyle="", markersize=6)  # between two extents the speed is a sawtooth
    axes.set_ylim(bottom=0)
    return _with_legend(figure, 3)


def loaded_latency(curves: Mapping[str, Pairs], marks: Mapping[str, float]) -> Figure:
    figure, axes = new_axes("DRAM GB/s", "Latency, ns (timed)")
    _lines(axes, curves)
    for name, gbps in marks.items():
        axes.axvline(gbps, color="black", linestyle=":", label=short(name, 24))
    axes.set(xlim=(0, None), ylim=(0, 1.1 * axes.get_ylim()[1]))
    return _with_legend(figure, 2)


def timeline(series: Mapping[str, Pairs], phase_starts: Sequence[float]) -> Figure:
    figure = _figure(0.7 + 1.25 * len(series))
    panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
    for axes, (label, pairs) in zip(panels, series.items(), strict=True):
        axes.plot(*zip(*pairs, strict=True), marker="." if len(pairs) < 40 else "", linewidth=1.2)
        axes.set_title(label, loc="left", size=9)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        for start in phase_starts[1:]:
            axes.axvline(start, color=GREY, linestyle="--", linewidth=0.8)
    panels[-1].set_xlabel("Seconds")
    return figure


def convergence(series: Mapping[str, Pairs], y_label: str, log: bool) -> Figure:
    figure, axes = new_axes("Evaluation", y_label, "y" if log else "")
    for label, pairs in series.items():
        _lines(axes, {label: pairs}, linestyle="-" if label == "search" else "")
    axes.locator_params("x", integer=True)
    return _with_legend(figure, 4)


def changes(rows: Sequence[tuple[str, float, float, str]]) -> Figure:
    """Each row is a name, a log ratio, its uncertainty, and its verdict."""
    from matplotlib.ticker import MaxNLocator

    figure, axes = new_axes("After / before (1 is no change)", "", "x", 1 + 0.22 * len(rows))
    axes.axvline(1, color=GREY, linewidth=0.8, marker="")
    for index, (_, step, uncertainty, verdict) in enumerate(rows):
        colour = {"worse": ORANGE, "better": BLUE}.get(verdict, GREY)
        is_real = verdict in ("worse", "better", "changed")
        low, ratio, high = np.exp([step - uncertainty, step, step + uncertainty])
        axes.hlines(index, low, high, color=colour, linewidth=1)
        axes.plot(ratio, index, "o", color=colour, mfc=colour if is_real else "white")
    if np.divide(*axes.get_xlim()) > 0.1:  # too narrow for ticks at 1 and 3
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set_yticks(range(len(rows)), [short(name) for name, *_ in rows], size=8)
    axes.invert_yaxis()
    return figure
