"""The gyro's and the accelerometer's bias along each axis, against temperature."""

from collections.abc import Sequence

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.core.rotations import rotate
from hebbfuse.core.series import blur
from hebbfuse.learning import sharing
from hebbfuse.learning.corrections import stretches, up_in_body
from hebbfuse.learning.cycles import SmoothedFlight, channel, pooled
from hebbfuse.learning.fitting import Learned, Pairs
from hebbfuse_protocol import layout

AVERAGING_CYCLES = 2 * layout.CYCLES_PER_S  # to either side: long enough for vertical accelerations to cancel
EXPECTED_M_S2 = 0.15  # how far an accelerometer's bias may move


def gyro_pairs(flights: Sequence[SmoothedFlight]) -> list[Pairs]:
    """From the smoother's track of the bias."""
    bias = pooled(flights, lambda flight: flight.mean(flight.smoothed.bias_rad_s) + flight.thermal_rad_s)
    return _triad(
        flights, layout.GYRO_THERMAL, "gyro bias", "°/s", np.radians(layout.CORRECTION_UNIT), np.degrees(bias)
    )


def learn_accel(flights: Sequence[SmoothedFlight], least_m_s2: float, judge: bool = True) -> list[Learned]:
    """Each axis's relation, or none if no bias moves by `least_m_s2`. Their held-out gain is over a fixed bias.

    Sideways, a bias passes for tilt. Vertically it shows as a lasting excess over gravity, which is shared out among
    the axes as they take turns to point up.
    """
    apart = slice(None, None, AVERAGING_CYCLES)  # rows with errors of their own
    vertical = pooled(flights, _vertical_force_m_s2)
    excess = blur(np.nan_to_num(vertical - GRAVITY_M_S2)[:, None], AVERAGING_CYCLES)[apart]
    up = blur(up_in_body(flights), AVERAGING_CYCLES)
    unit = layout.FORCE_UNIT
    axes = [
        sharing.Axis(socket, socket.inputs[apart, None], up[apart, i, None, None] / unit, EXPECTED_M_S2 * unit)
        for i, socket in enumerate(_triad(flights, layout.ACCEL_THERMAL, "accelerometer bias", "m/s²", unit, 0 * up))
    ]
    local_gravity = np.full((len(excess), 1, 1), EXPECTED_M_S2 / 5)
    fixed = np.concatenate([EXPECTED_M_S2 * up[apart, None], local_gravity], axis=-1)
    sums = sharing.Sums(excess, stretches(flights)[apart], axes, local_gravity, fixed)
    learned = sharing.backfit(sums)
    moves = any(np.ptp(one.table.mean) >= least_m_s2 * unit for one in learned)
    if not (moves and sharing.worth_judging(sums, learned)):
        return []
    return sharing.judged(sums, learned) if judge else learned


def _vertical_force_m_s2(flight: SmoothedFlight) -> Floats:
    return flight.mean_of(lambda rows: rotate(flight.smoothed.attitude[rows], flight.log.accel[rows])[:, 2])


def _triad(
    flights: Sequence[SmoothedFlight], socket: int, name: str, unit: str, per_unit: float, bias: Floats
) -> list[Pairs]:
    source = layout.TEMPERATURE_CHANNEL
    inputs, stretch = channel(flights, source), stretches(flights)
    return [
        Pairs(
            socket + i,
            f"{name} {axis}",
            unit,
            per_unit,
            source,
            inputs,
            bias[:, i] * per_unit,
            stretch,
            fades=False,
            rival=None,
        )
        for i, axis in enumerate("xyz")
    ]
