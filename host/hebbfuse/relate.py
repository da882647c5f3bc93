"""Relations among the columns of a table: from the file to a network, and from the network to words and a page."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike
from hebbfuse.io.tabular import TextTable, read_text_table
from hebbfuse.network import Network
from hebbfuse.structure import ChannelLink
from hebbfuse.structure.signals import MIN_SAMPLES

CLOCK_TITLES = ("t", "time", "timestamp")
MOST_DRAWN = 60


class Findings(NamedTuple):
    """A learned network, and what was assumed or left out on the way, in plain words."""

    network: Network
    notes: list[str]


def relate(
    path: PathLike,
    *,
    columns: Sequence[str] = (),
    periods: Mapping[str, float] | None = None,
    max_lag: int | None = None,
    neurons: int | None = None,
    ordered: bool = True,
) -> Findings:
    """Learn the network among a table's numeric columns, or among those named.

    A column that plainly wraps at 2π or 360 needs no period. The other arguments are those of `Network.learn`.
    """
    table = read_text_table(path)
    notes = list(table.notes)
    channels = _channels(table, columns, notes)
    clock = table.find(*sorted(table.dates), *CLOCK_TITLES)
    if ordered and clock and _is_sorted(-table.columns[clock]):
        channels = {title: values[::-1] for title, values in channels.items()}
        notes.append(f'"{clock}" runs backwards, so the rows were read from last to first')
    stated = {_title(table, name): period for name, period in (periods or {}).items()}
    for title, values in channels.items():
        if title not in stated and (period := _evident_period(values)):
            stated[title] = period
            notes.append(f'"{title}" wraps round at {period:.4g}, so it is taken as an angle')
    stated = {title: period for title, period in stated.items() if title in channels}
    network = Network.learn(channels, max_lag=max_lag, periods=stated, neurons=neurons, ordered=ordered)
    for title in unlinked(network) if ordered else ():
        if title != clock and (_is_sorted(channels[title]) or _is_sorted(-channels[title])):
            notes.append(
                f'"{title}" is sorted, so whatever follows it looks like drift; '
                "if the rows are separate observations and not a time series, use --unordered"
            )
    return Findings(network, notes)


def unlinked(network: Network) -> list[str]:
    """The channels that have no link."""
    return [name for name in network.names if not any(name in (link.a, link.b) for link in network.links)]


def as_json(network: Network) -> dict[str, Any]:
    """What `hebbfuse relate --json` prints."""
    links = [{"a": k.a, "b": k.b, "lag": k.lag, "strength": round(k.strength, 4)} for k in network.links]
    return {"version": 1, "links": links, "unlinked": unlinked(network)}


def describe(network: Network) -> list[str]:
    """A line for each link, and one for the channels without any."""
    lines = [f"{_pairing(link)}, strength {link.strength:.2f}: {_shape(network, link)}" for link in network.links]
    if alone := unlinked(network):
        lines.append(f"No link: {', '.join(alone)}")
    return lines


def write_report(path: PathLike, findings: Findings, title: str) -> None:
    """One self-contained page with the network and each link's Hebbian matrix and decoded curve."""
    from hebbfuse.reports import page  # matplotlib is slow to import

    network, notes = findings
    figure, (axes,) = page.panels(size=(8.0, 4.6 if len(network.names) < 20 else 7.0))
    page.draw_network(axes, network.names, network.links)
    caption = "A thicker line is a stronger link. An arrow points at the follower; its number is the lag in samples."
    blocks = [page.bullets(describe(network) + notes), page.heading("Network"), page.picture(figure, caption)]
    pictures = []
    for link in network.links[:MOST_DRAWN]:
        pair = network.direction(link)
        figure, (axes,) = page.panels(size=(3.6, 2.9))
        page.draw_relation(axes, network.relations[pair], *pair)
        pictures.append(page.picture(figure, f"{_pairing(link)}, strength {link.strength:.2f}"))
    if pictures:
        key = "Blue is the Hebbian matrix. Orange is the decoded mean, with one standard deviation on either side."
        cut = f" Only the {MOST_DRAWN} strongest links are drawn." if len(network.links) > MOST_DRAWN else ""
        blocks += [page.heading("Relations"), page.paragraph(key + cut), page.grid(pictures)]
    page.write_page(path, title, blocks)


def _title(table: TextTable, name: str) -> str:
    table.column(name)  # says which columns there are, if this is not one
    return table.find(name) or name


def _channels(table: TextTable, names: Sequence[str], notes: list[str]) -> dict[str, Floats]:
    """The chosen columns that can take part; the others get a note."""
    if len(table) < MIN_SAMPLES:
        raise HebbfuseError(f"{table.name} has {len(table)} rows of numbers; relations need at least {MIN_SAMPLES}")
    if not names:
        notes += [f'left out "{title}": it holds text such as "{text}"' for title, text in table.text.items()]
    channels = {}
    for title in [_title(table, name) for name in names] or [t for t in table.titles if t not in table.dates]:
        present = table.columns[title][np.isfinite(table.columns[title])]
        if len(present) < MIN_SAMPLES:
            notes.append(f'left out "{title}": it has only {len(present)} values')
        elif present.min() == present.max():
            notes.append(f'left out "{title}": it never changes')
        else:
            channels[title] = table.columns[title]
    if len(channels) < 2:
        reasons = "".join(f"; {note}" for note in notes[:5])
        raise HebbfuseError(f"{table.name} needs at least two numeric columns that vary{reasons}")
    return channels


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps >= 0).all() and steps.any())


def _evident_period(values: Floats) -> float:
    """2π or 360 if the values fill that range and mostly take small steps, but some jump from end to end; else 0."""
    present = values[np.isfinite(values)]
    steps = np.abs(np.diff(present))
    for period in (math.tau, 360.0):
        jumps, strides = (steps > 0.8 * period).sum(), (np.abs(steps - period / 2) < 0.3 * period).sum()
        if 0.95 * period < np.ptp(present) < 1.001 * period and np.abs(present).max() < 1.001 * period:
            return period if jumps > 2 * strides else 0.0
    return 0.0


def _pairing(link: ChannelLink) -> str:
    if not link.lag:
        return f"{link.a} goes with {link.b}"
    return f"{link.b} follows {link.a} by {link.lag} sample{'s' * (link.lag != 1)}"


def _shape(network: Network, link: ChannelLink) -> str:
    """The decoded curve in a few words."""
    source, target = network.direction(link)
    relation = network.relations[source, target]
    mean, spread, _ = relation.decode(relation.source.preferred)
    curve = np.unwrap(mean, period=relation.target.period) if relation.target.period else mean
    rise, fall = (curve - np.minimum.accumulate(curve)).max(), (np.maximum.accumulate(curve) - curve).max()
    verb = "rises" if fall < 0.2 * rise else "falls" if rise < 0.2 * fall else "rises and falls"
    return f"{target} {verb} with {source}, to within ±{np.median(spread):.2g}"
