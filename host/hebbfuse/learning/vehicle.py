"""The vehicle's own axes, and the speed input's delay, as the smoother's velocity shows them."""

from collections.abc import Sequence

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.rotations import normalise
from hebbfuse_protocol import layout

DELAYS_S = np.arange(0, layout.LONGEST_SPEED_DELAY / layout.DELAY_UNIT, 0.05)
CHANGE_CYCLES = layout.CYCLES_PER_S


def vehicle_axes(velocity_m_s: Floats, force_m_s2: Floats, thrust: Floats | None) -> Floats:
    """Rows: the main direction of travel, the sideways one, and the one nearest to the usual force.

    Drag is about the thrust, so a thrust that is known stays exact, and otherwise the direction of travel does.
    """
    if thrust is not None:
        velocity_m_s = velocity_m_s - np.outer(velocity_m_s @ thrust, thrust)
    forward = np.linalg.eigh(velocity_m_s.T @ velocity_m_s)[1][:, -1]
    if velocity_m_s.mean(axis=0) @ forward < 0:
        forward = -forward
    usual = force_m_s2.mean(axis=0) if thrust is None else thrust
    if np.linalg.norm(np.cross(usual, forward)) < 0.1 * np.linalg.norm(usual):  # as in a lift or a rocket
        usual = np.eye(3)[np.abs(forward).argmin()]
    sideways = normalise(np.cross(usual, forward))
    return np.array([forward, sideways, np.cross(forward, sideways)])


def advanced(values: Floats, delay_s: float) -> Floats:
    """One log's cycle means, each replaced by the one that came so much later."""
    cycles = np.arange(len(values))
    return np.interp(cycles + delay_s * layout.CYCLES_PER_S, cycles, values, right=np.nan)


def speed_delay_s(speeds: Sequence[Floats], forward_m_s: Floats) -> float:
    """The delay at which changes in each log's speed input go best with those of the forward velocity."""

    def agreement(delay_s: float) -> float:
        both = np.column_stack([np.concatenate([advanced(speed, delay_s) for speed in speeds]), forward_m_s])
        changes = both[CHANGE_CYCLES:] - both[:-CHANGE_CYCLES]
        changes = changes[np.isfinite(changes).all(axis=1)]
        if not len(changes):
            return 0.0
        reach = np.percentile(np.abs(changes), 95, axis=0)  # a glitch must not outweigh the log
        given, found = changes.clip(-reach, reach).T
        return float(abs(given @ found) / (np.linalg.norm(given) * np.linalg.norm(found) + 1e-12))

    return float(max(DELAYS_S, key=agreement))
