"""A network's links in words, and as JSON."""

from typing import Any

import numpy as np

from hebbfuse.network import Network
from hebbfuse.structure import ChannelLink


def as_json(network: Network) -> dict[str, Any]:
    """What `hebbfuse relate --json` prints."""
    links = [{"a": k.a, "b": k.b, "lag": k.lag, "strength": round(k.strength, 4)} for k in network.links]
    return {"version": 1, "links": links, "unlinked": network.unlinked}


def describe(network: Network) -> list[str]:
    """A line for each link, and one for the channels without any."""
    lines = [f"{pairing(link)}, strength {link.strength:.2f}: {_shape(network, link)}" for link in network.links]
    if alone := network.unlinked:
        lines.append(f"No link: {', '.join(alone)}")
    return lines


def pairing(link: ChannelLink) -> str:
    """Which channel follows which, and how late."""
    if not link.lag:
        return f"{link.a} goes with {link.b}"
    return f"{link.b} follows {link.a} by {link.lag} {'sample' if link.lag == 1 else 'samples'}"


def _shape(network: Network, link: ChannelLink) -> str:
    """The decoded curve in a few words."""
    source, target = network.direction(link)
    relation = network.relations[source, target]
    mean, spread, _ = relation.decode(relation.source.preferred)
    curve = np.unwrap(mean, period=relation.target.period) if relation.target.period else mean
    rise, fall = (curve - np.minimum.accumulate(curve)).max(), (np.maximum.accumulate(curve) - curve).max()
    verb = "rises" if fall < 0.2 * rise else "falls" if rise < 0.2 * fall else "rises and falls"
    return f"{target} {verb} with {source}, to within ±{np.median(spread):.2g}"
