"""From a file's numeric columns to the network of their relations."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.series import evident_period, is_sorted
from hebbfuse.io.files import PathLike
from hebbfuse.io.tabular import TextTable, read_text_table
from hebbfuse.network import Network
from hebbfuse.structure.signals import MIN_SAMPLES

CLOCK_TITLES = ("t", "time", "timestamp")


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
    if ordered and clock and is_sorted(-table.columns[clock]):
        channels = {title: values[::-1] for title, values in channels.items()}
        notes.append(f'"{clock}" runs backwards, so the rows were read from last to first')
    stated = {_title(table, name): period for name, period in (periods or {}).items()}
    for title, values in channels.items():
        if title not in stated and (period := evident_period(values)):
            stated[title] = period
            notes.append(f'"{title}" wraps round at {period:.4g}, so it is taken as an angle')
    stated = {title: period for title, period in stated.items() if title in channels}
    network = Network.learn(channels, max_lag=max_lag, periods=stated, neurons=neurons, ordered=ordered)
    for title in network.unlinked if ordered else ():
        if title != clock and (is_sorted(channels[title]) or is_sorted(-channels[title])):
            notes.append(
                f'"{title}" is sorted, so whatever follows it looks like drift; '
                "if the rows are separate observations and not a time series, use --unordered"
            )
    return Findings(network, notes)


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
