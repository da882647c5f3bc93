"""Drawing networks and relations with matplotlib, for a page or for a file of their own."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hebbfuse.core.arrays import Floats
from hebbfuse.io.console import printable
from hebbfuse.io.files import PathLike, atomic_path
from hebbfuse.relations import Relation, SelfOrganisingMap
from hebbfuse.structure import ChannelLink

BLUE, ORANGE, GREEN, GREY, INK = "#1f6fb4", "#e0701a", "#2a9160", "#8a929b", "#1c2530"
LONGEST_LABEL = 28
RELATION_KEY = (
    "Blue shows which values occurred together (the Hebbian matrix). Orange is the learned curve, with one standard"
    " deviation on either side."
)


def panels(columns: int = 1, rows: int = 1, size: tuple[float, float] = (4.2, 3.2)) -> tuple[Figure, list[Axes]]:
    """A figure and its axes row by row, each `size` inches. It needs no display."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure: Figure, path: PathLike) -> None:
    """Write a figure as a file of its own, in the format that the suffix names."""
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=130)


def label(name: str) -> str:
    """A user's name for a channel as matplotlib must get it: short, and not read as a formula."""
    text = printable(name).replace("\n", " ")
    return (text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…").replace("$", r"\$")


def draw_network(axes: Axes, names: Sequence[str], links: Sequence[ChannelLink]) -> None:
    """Channels on a circle. A link is thicker when stronger; a lagged one points at the follower and gives its lag."""
    order = _walk(names, links)
    turns = np.pi / 2 - 2 * np.pi * np.arange(len(order)) / max(len(order), 1)
    places = dict(zip(order, np.column_stack([np.cos(turns), np.sin(turns)]), strict=True))
    for link in links:
        start, end = places[link.a], places[link.b]
        line = {"arrowstyle": "-|>" if link.lag else "-", "lw": 0.5 + 2.5 * link.strength**2, "color": BLUE}
        axes.annotate("", tuple(end), tuple(start), arrowprops=line | {"shrinkA": 7, "shrinkB": 7})
        if link.lag:
            x, y = 0.55 * start + 0.45 * end
            axes.text(x, y, str(link.lag), ha="center", va="center", size=8, bbox={"fc": "w", "lw": 0, "pad": 1})
    linked = {name for link in links for name in (link.a, link.b)}
    for name, (x, y) in places.items():
        colour = INK if name in linked else GREY
        side = "center" if abs(x) < 0.05 else "left" if x > 0 else "right"
        axes.plot(x, y, "o", color=colour, markersize=8)
        axes.text(1.1 * x, 1.14 * y, label(name), ha=side, va="center", color=colour, size=10 if len(order) < 30 else 7)
    axes.set(xlim=(-1.6, 1.6), ylim=(-1.25, 1.25), aspect="equal")
    axes.set_axis_off()


def draw_relation(axes: Axes, relation: Relation, input_name: str, output_name: str) -> None:
    """The Hebbian matrix at its neurons' preferred values, with the decoded mean and one spread either side."""
    density = relation.joint / relation.target.spacing
    peaks = density.max(axis=1, keepdims=True)
    seen = np.minimum(10 * relation.source_activity.clip(0) * len(relation.source), 1.0)[:, None]
    shades = seen * density / np.where(peaks > 0, peaks, 1.0)  # a neuron that saw next to nothing stays pale
    across, up = _cell_edges(relation.source), _cell_edges(relation.target)
    axes.pcolormesh(across, up, shades.T, cmap="Blues", vmin=0, vmax=1.2, rasterized=True)
    inputs = np.union1d(np.linspace(*_view(across), 200), relation.source.preferred)
    mean, spread, support = relation.decode(inputs)
    mean[support < 1] = np.nan
    if relation.target.period:
        mean[1:][np.abs(np.diff(mean)) > relation.target.period / 2] = np.nan
    axes.plot(inputs, mean, color=ORANGE, linewidth=1.6)
    axes.plot(inputs, np.column_stack([mean - spread, mean + spread]), color=ORANGE, linewidth=0.7, linestyle="--")
    axes.set(xlabel=label(input_name), ylabel=label(output_name), xlim=_view(across), ylim=_view(up))


def _view(edges: Floats) -> tuple[float, float]:
    """All the cells, unless far outliers have stretched the outer ones."""
    margin = (edges[-3] - edges[2]) / 2
    return max(edges[0], edges[2] - margin), min(edges[-1], edges[-3] + margin)


def _cell_edges(cells: SelfOrganisingMap) -> Floats:
    low, high = cells.span
    middles = (cells.preferred[1:] + cells.preferred[:-1]) / 2
    return np.concatenate([[min(low, middles[0])], middles, [max(high, middles[-1])]])


def _walk(names: Sequence[str], links: Sequence[ChannelLink]) -> list[str]:
    """Linked channels depth first, which keeps neighbours together, and then the others."""
    order: list[str] = []

    def visit(name: str) -> None:
        if name not in order:
            order.append(name)
            for link in links:
                if name in (link.a, link.b):
                    visit(link.b if name == link.a else link.a)

    for name in [*(link.a for link in links), *names]:
        visit(name)
    return order
