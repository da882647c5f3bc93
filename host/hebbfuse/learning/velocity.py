"""The model of the vehicle: for each of its axes, a relation that gives the velocity's mean and spread.

Drag, "it goes where it points" and a speed sensor are the same socket, with another input and another curve.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.log import SPEEDS
from hebbfuse.learning.channels import AXIS_NAMES
from hebbfuse.learning.corrections import stretches
from hebbfuse.learning.cycles import SmoothedFlight, pooled
from hebbfuse.learning.fitting import CLEAR_GAIN, LEAST_SAMPLES, Learned, Pairs, fit
from hebbfuse.learning.inference import driving_channel
from hebbfuse.learning.vehicle import advanced, speed_delay_s, vehicle_axes
from hebbfuse.model.image import Table
from hebbfuse.model.quantiser import Channel
from hebbfuse_protocol import layout, record
from hebbfuse_protocol.layout import CYCLES_PER_S, ONE, VELOCITY_UNIT

REACH = 3  # a table goes on to so many times the log's largest input
FASTEST_M_S = 60.0  # and one that reads a speed at least to this
# The smoother's velocity leans on the very claim that is being learned, so its scatter understates the claim's.
DOUBT = 1.5
LEAST_SPREAD_M_S = 0.1
FREE_SPREAD_M_S = 6.0  # of a forward speed that no input gives: one log's pace says little of the next one's
SLOPE_SPREAD = 0.03  # of the curve's change, from one outing to the next
BEYOND_SPREAD = 0.5  # of its change beyond the inputs that the log covered
MOST_AIM_DOUBT_RAD = np.radians(6)
LEAST_SCATTER_M_S = 0.07
SCATTER_SHARE = 1.3  # of the error's change in a second
LASTING_CYCLES = 4 * CYCLES_PER_S  # the span over which the error's fading is measured
LASTS_S = (2.0, 120.0)
OUTLIER_SPREADS = 6.0


@dataclass(frozen=True, eq=False)
class VehicleModel:
    """Three relations, the image's other words for them, and the speed input if the first reads one."""

    relations: list[Learned]
    words: dict[int, float]
    speed: Channel
    finding: str


def learn_velocity(flights: Sequence[SmoothedFlight], thrust: Floats | None) -> VehicleModel | None:
    """None if the logs hold too little travel, or do not show its direction."""
    moving = pooled(flights, lambda flight: flight.mean(flight.smoothed.travelling & ~flight.smoothed.rest)) > 0.5
    if moving.sum() < LEAST_SAMPLES:
        return None
    velocity_m_s = pooled(flights, SmoothedFlight.body_velocity_m_s)
    channels = pooled(flights, lambda flight: flight.channels)
    axes = vehicle_axes(velocity_m_s[moving], channels[moving, layout.FORCE_CHANNEL :][:, :3], thrust)
    # Drag is the same all round, but other tables hold only along the right axes.
    if thrust is None and sum(one.smoothed.aim_doubt_rad(axes[0]) ** -2 for one in flights) < MOST_AIM_DOUBT_RAD**-2:
        return None
    for first in (layout.FORCE_CHANNEL, layout.RATE_CHANNEL):
        channels[:, first : first + 3] = channels[:, first : first + 3] @ axes.T
    along = np.where(moving, axes @ velocity_m_s.T, np.nan) * VELOCITY_UNIT
    words: dict[int, float] = dict(enumerate(axes.ravel() * ONE / 2, layout.AXES))
    relations, speed = [], Channel()
    for axis, name in enumerate(AXIS_NAMES):
        blank = Pairs(
            layout.VELOCITY + axis,
            f"{name} speed",
            "m/s",
            VELOCITY_UNIT,
            layout.FORCE_CHANNEL + axis,
            channels[:, layout.FORCE_CHANNEL + axis],
            along[axis],
            stretches(flights),
            fades=False,
            rival=None,
        )
        learned = _choose_input(blank, channels, axis)
        if learned is None:
            return None
        proven = learned.held_out >= CLEAR_GAIN
        if not axis and thrust is None:  # a multirotor flies any way round, which a speed does not tell
            proven = False  # and another vehicle's forward force follows its speed only by the pilot's habit
            if measured := _from_speed(flights, blank):
                (learned, speed, delay_s), proven = measured, True
                words[layout.SPEED_DELAY] = delay_s * layout.DELAY_UNIT
        relations.append(learned := _as_table(learned, proven))
        words[layout.FADE + axis], words[layout.SCATTER + axis] = _error_in_time(learned)
    words[layout.HAS_VELOCITY] = 1
    return VehicleModel(
        relations,
        words,
        speed,
        _describe(relations, axes if thrust is None else None, words.get(layout.SPEED_DELAY, 0)),
    )


def _choose_input(own_force: Pairs, channels: Floats, axis: int) -> Learned | None:
    """The relation that does best on unseen stretches: of the input that structure inference names, or of the force.

    A log holds few independent samples, so only the force along the axis and the rates across it are candidates.
    Rates move a sensor on a lever, which is nothing beside the forward speed: there they would only learn the route.
    """
    sources = [own_force.source, *(layout.RATE_CHANNEL + other for other in range(3) if axis and other != axis)]
    named = driving_channel(own_force.outputs, channels, sources) if len(sources) > 1 else None
    tried = [source for source in sources if source in (own_force.source, named)]
    fitted = (fit(replace(own_force, source=source, inputs=channels[:, source])) for source in tried)
    return max(filter(None, fitted), key=lambda one: one.held_out, default=None)


def _from_speed(flights: Sequence[SmoothedFlight], forward: Pairs) -> tuple[Learned, Channel, float] | None:
    """The relation from the better of the speed columns that holds up, with that column and its delay."""
    found = []
    for name in SPEEDS:
        column = Channel((name,), record.SPEED_UNIT)
        speeds = [flight.mean(column.values(flight.log)) * column.gain for flight in flights]
        delay_s = speed_delay_s(speeds, forward.outputs)
        inputs = np.concatenate([advanced(speed, delay_s) for speed in speeds])
        apart = np.abs(inputs / record.SPEED_UNIT - forward.outputs / VELOCITY_UNIT)
        if not np.isfinite(apart).any():
            continue
        usual = apart <= OUTLIER_SPREADS * np.nanmedian(apart) + 1.0
        inputs = np.where(usual & (np.abs(inputs) < -record.ABSENT), inputs, np.nan)
        learned = fit(
            replace(forward, source=layout.SPEED_CHANNEL, inputs=inputs, source_name=(f"{name} (m/s)", column.gain))
        )
        if learned and learned.held_out >= CLEAR_GAIN:
            found.append((learned, column, delay_s))
    return max(found, key=lambda one: one[0].held_out, default=None)


def _as_table(learned: Learned, proven: bool) -> Learned:
    """Decode the relation out to well beyond the log; or with no input, unless that is `proven`."""
    relation, pairs = learned.relation, learned.pairs
    usual_m_s, scatter_m_s = relation.marginal
    least_m_s = FREE_SPREAD_M_S if pairs.socket == layout.VELOCITY else LEAST_SPREAD_M_S
    fallback = (usual_m_s * VELOCITY_UNIT, np.hypot(DOUBT * scatter_m_s, least_m_s) * VELOCITY_UNIT)
    per_input = pairs.input_title[1]
    least, most = np.multiply(relation.span, per_input)
    high = round(REACH * max(-least, most))
    low = -high
    if pairs.source == layout.SPEED_CHANNEL:
        high = max(high, round(FASTEST_M_S * record.SPEED_UNIT))
        low = -high // 7
    inputs = np.linspace(low, high, layout.CELLS + 1)
    if not proven:
        flat = Table(pairs.source, low, high, 0 * inputs + fallback[0], 0 * inputs + fallback[1], fallback)
        return replace(learned.regridded(flat), use="used as a constant")
    # A cell is wider than the log's detail, so each knot takes the trend of the decode, and its mean departure nearby.
    seen = pairs.inputs[np.isfinite(pairs.inputs + pairs.outputs)]
    mean, spread, _ = relation.decode(seen / per_input)
    trend = np.polynomial.Polynomial.fit(seen, mean, 1)
    nearness = np.maximum(1 - np.abs(seen - inputs[:, None]) / (inputs[1] - inputs[0]), 0)
    means = trend(inputs) + nearness @ (mean - trend(seen)) / (nearness.sum(axis=1) + len(seen) / 8)
    spreads = np.hypot(DOUBT * np.sqrt(np.mean(spread**2)), SLOPE_SPREAD * (means - usual_m_s))
    if pairs.source != layout.SPEED_CHANNEL:  # a speed sensor is linear, and drag is not
        spreads = np.hypot(spreads, BEYOND_SPREAD * (trend(inputs) - trend(inputs.clip(*np.percentile(seen, [5, 95])))))
    spreads = np.hypot(spreads, LEAST_SPREAD_M_S)
    return learned.regridded(Table(pairs.source, low, high, means * VELOCITY_UNIT, spreads * VELOCITY_UNIT, fallback))


def _error_in_time(learned: Learned) -> tuple[float, float]:
    """The image's FADE and SCATTER for a table, from how its error changes in the log."""
    mean, spread = learned.table.decode(learned.pairs.inputs)
    error = learned.pairs.outputs - mean

    def change(cycles: int) -> float:
        squares = (error[cycles:] - error[:-cycles]) ** 2
        return float(np.sqrt(np.nanmean(squares))) if np.isfinite(squares).any() else float(np.nanmax(spread))

    lost = (DOUBT * change(LASTING_CYCLES)) ** 2 / (2 * np.median(spread[np.isfinite(error)]) ** 2)
    lasts_s = np.clip(LASTING_CYCLES / CYCLES_PER_S / -np.log1p(-np.clip(lost, 1e-6, 0.99)), *LASTS_S)
    scatter = np.hypot(SCATTER_SHARE * change(CYCLES_PER_S), LEAST_SCATTER_M_S * VELOCITY_UNIT)
    return ONE / CYCLES_PER_S / lasts_s, min(scatter, layout.LARGEST_SCATTER)


def _describe(relations: Sequence[Learned], axes: Floats | None, delay: float) -> str:
    parts = []
    for one in relations:
        if np.ptp(one.table.mean):
            late = f", {delay / layout.DELAY_UNIT:.2f} s late" if one.pairs.source == layout.SPEED_CHANNEL else ""
            parts.append(f"{one.pairs.name} follows {one.pairs.input_name}{late}")
        else:
            mean, spread = np.divide(one.table.fallback, VELOCITY_UNIT)
            parts.append(f"{one.pairs.name} is {round(mean, 1) + 0:.1f} ± {spread:.1f} m/s")
    if axes is None:  # a multirotor has no one direction
        return f"the vehicle's {'; '.join(parts)}"
    direction = ", ".join(f"{value + 0:.2f}" for value in axes[0].round(2))
    return f"the vehicle travels mostly along ({direction}) in the gyro's axes: {'; '.join(parts)}"
