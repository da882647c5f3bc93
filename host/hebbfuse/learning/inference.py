"""Structure inference on a flight: which cues follow the gyro, and which channel drives what."""

from collections.abc import Mapping, Sequence

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.series import block_starts, means_between
from hebbfuse.learning.channels import CHANNEL_NAMES, POWER_NAMES
from hebbfuse.learning.cycles import SmoothedFlight
from hebbfuse.model.quantiser import Channel
from hebbfuse.structure import ChannelLink, find_driver, find_links

GYROS = ("gyro x", "gyro y", "gyro z")
CUES = ("roll cue", "pitch cue", "heading cue")
STEP_S = 0.04
LONGEST_LAG_S = 0.6
MOST_STEPS = 2_000_000
LEAST_ROWS = 50
MOST_ROWS = 3000
MOST_EXTRAS = 6  # in the network that is shown; every column is still tried as a driver


def infer_network(
    flights: Sequence[SmoothedFlight], extras: Mapping[str, Channel]
) -> tuple[list[str], list[ChannelLink]]:
    """Links among the gyro's axes, the cues and the extra columns. Rates are compared, since angles drift."""
    parts = [_series(flight, extras) for flight in flights]
    series = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    rows = _liveliest(np.abs([series[name] for name in GYROS]).sum(axis=0))
    series = {name: values[rows] for name, values in series.items() if _varies(values[rows])}
    return list(series), find_links(series, round(LONGEST_LAG_S / STEP_S)) if len(series) > 1 else []


def _series(flight: SmoothedFlight, extras: Mapping[str, Channel]) -> dict[str, Floats]:
    log = flight.log
    edges = block_starts(log.t_s, STEP_S)[:MOST_STEPS]
    rate, force = (means_between(values, edges) for values in (log.gyro, log.accel))
    field = np.full_like(rate, np.nan) if log.mag is None else means_between(log.mag, edges)
    up = rotations.unrotate(flight.smoothed.attitude[edges[1:]], (0.0, 0.0, 1.0))
    east = np.cross(field, up)
    cues = (
        np.arctan2(force[:, 1], force[:, 2]),
        np.arctan2(force[:, 0], force[:, 2]),
        np.arctan2(np.cross(up, east)[:, 0], east[:, 0]),
    )
    series = dict(zip(GYROS, (rate[1:] + rate[:-1]).T / 2, strict=True))  # centred on the cues' steps
    series |= {name: (np.diff(cue) + np.pi) % (2 * np.pi) - np.pi for name, cue in zip(CUES, cues, strict=True)}
    series["field strength"] = np.linalg.norm(field[1:], axis=1)
    for name in sorted(extras, key=lambda name: name not in POWER_NAMES)[:MOST_EXTRAS]:
        series.setdefault(name, means_between(extras[name].values(log), edges)[1:])
    return series


def follows_gyro(links: Sequence[ChannelLink], cue: str) -> bool:
    """Whether a cue is tied to the gyro, directly or through another cue."""
    reached = set(GYROS)
    for _ in CUES:
        reached |= {end for link in links if {link.a, link.b} & reached for end in (link.a, link.b) if end in CUES}
    return cue in reached


def driver(target: Floats, candidates: Mapping[str, Floats]) -> ChannelLink | None:
    """The candidate that drives a target, if any does."""
    rows = _liveliest(np.nan_to_num(np.abs(np.diff(target))))
    varying = {name: values[rows] for name, values in candidates.items() if _varies(values[rows])}
    return find_driver(target[rows], varying, 2) if varying and _varies(target[rows]) else None


def driving_channel(target: Floats, channels: Floats, indices: Sequence[int]) -> int | None:
    """The same, among some columns of the kernel's channels (cycles, CHANNELS)."""
    by_name = {CHANNEL_NAMES[index][0]: index for index in indices}
    link = driver(target, {name: channels[:, index] for name, index in by_name.items()})
    return by_name[link.a] if link else None


def _varies(values: Floats) -> bool:
    known = values[np.isfinite(values)]
    return len(known) >= LEAST_ROWS and bool(np.ptp(known))


def _liveliest(activity: Floats) -> slice:
    """The stretch of MOST_ROWS in which most happens."""
    if len(activity) <= MOST_ROWS:
        return slice(None)
    totals = np.cumsum(activity)
    start = int(np.argmax(totals[MOST_ROWS:] - totals[:-MOST_ROWS]))
    return slice(start, start + MOST_ROWS)
