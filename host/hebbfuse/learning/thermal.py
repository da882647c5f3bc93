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
from hebbfuse.learning.fitting import Pairs
from hebbfuse_protocol import layout

AVERAGING_CYCLES = 2 * layout.CYCLES_PER_S  # to either side: long enough for vertical accelerations to cancel
EXPECTED_M_S2 = 0.15  # how far an accelerometer's bias may move


def gyro_pairs(flights: Sequence[SmoothedFlight]) -> list[Pairs]:
    """From the smoother's track of the bias."""
    bias = pooled(flights, lambda flight: flight.mean(flight.smoothed.bias_rad_s) + flight.thermal_rad_s)
    return _triad(
        flights, layout.GYRO_THERMAL, "gyro bias", "°/s", np.radians(layout.CORRECTION_UNIT), np.degrees(bias)
    )


def accel_pairs(flights: Sequence[SmoothedFlight]) -> tuple[list[Pairs], float]:
    """The pairs, and the gain on unseen stretches over a fixed bias.

    Sideways, a bias passes for tilt. Vertically it shows as a lasting excess over gravity, which is shared out among
    the axes as they take turns to point up.
    """
    vertical = pooled(flights, lambda flight: flight.mean(rotate(flight.smoothed.attitude, flight.log.accel)[:, 2]))
    excess = blur(np.nan_to_num(vertical - GRAVITY_M_S2)[:, None], AVERAGING_CYCLES)
    up = blur(up_in_body(flights), AVERAGING_CYCLES)
    temperature = channel(flights, layout.TEMPERATURE_CHANNEL)
    warmth = np.nan_to_num(
        2 * (temperature - np.nanmean(temperature)) / (np.nanmax(temperature) - np.nanmin(temperature))
    )
    powers = EXPECTED_M_S2 * warmth[:, None] ** np.arange(3) * (1, 1, 0.3)
    local_gravity = np.full((len(up), 1), EXPECTED_M_S2 / 5)
    basis = np.hstack([(up[:, :, None] * powers[:, None]).reshape(len(up), -1), local_gravity])
    apart = slice(None, None, AVERAGING_CYCLES)  # rows with errors of their own
    gain = sharing.held_out_gain(basis[apart], basis[apart, ::3], excess[apart], stretches(flights)[apart])
    coefficients = sharing.solve(basis[apart], excess[apart])
    bias = powers @ coefficients[:-1].reshape(3, 3).T + up * (excess - basis @ coefficients[:, None])
    return _triad(flights, layout.ACCEL_THERMAL, "accelerometer bias", "m/s²", layout.FORCE_UNIT, bias), gain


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
