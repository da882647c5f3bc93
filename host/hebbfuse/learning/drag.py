"""A multirotor's drag tables, speed against force, and the gate that says when the vehicle is in flight."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbfuse.calibration.trajectory.sensors import Rotor
from hebbfuse.core import rotations
from hebbfuse.learning.corrections import flying, stretches
from hebbfuse.learning.cycles import SmoothedFlight, channel, pooled
from hebbfuse.learning.fitting import CLEAR_GAIN, SOME_GAIN, Learned, Pairs, fit
from hebbfuse.model.image import Table
from hebbfuse_protocol import layout

WELL_EXPLAINED = 0.7  # of the sideways force's variance
SHARP_CUE = 0.08 * layout.DRAG_UNIT  # scatter in speed; a slow flight can have a sharp cue that explains little
DOUBT = 1.5  # the smoother's speed leans on the same force, so their scatter understates the cue's
GAIN_SPREAD = 0.05  # of the drag coefficient
REACH = 3  # times the log's largest force
LEAST_GATE_ACCURACY = 0.85
WARINESS = (2, 16)


def learn_drag(
    flights: Sequence[SmoothedFlight], rotor: Rotor, power: tuple[str, float] | None
) -> tuple[list[Learned], float, str]:
    """The relations to use, if any; how far the filter may come to prefer them to the gyro; and the finding."""
    axes = [one for one in map(fit, _drag_pairs(flights, rotor)) if one]
    scatter = max(map(_scatter, axes), default=np.inf)
    if len(axes) < 2 or (rotor.explained < WELL_EXPLAINED and scatter > SHARP_CUE):
        return [], 0, f"drag explains only {rotor.explained:.0%} of the sideways force, so it is not used"
    vibration = (layout.VIBRATION, None)
    sources = [(layout.THROTTLE_CHANNEL, power), vibration] if power else [vibration]
    gates = (fit(_flying_pairs(flights, *source)) for source in sources)
    gate = next((one for one in gates if one and _tells_flight(one)), None)
    if gate is None:
        return [], 0, "drag is not used, since neither throttle nor vibration tells when the vehicle flies"
    doubt = DOUBT if rotor.explained >= WELL_EXPLAINED else 2 * DOUBT
    relations = [_off_when_idle(gate), *(_whole_drag(one, _slope(rotor), doubt) for one in axes)]
    wariness = np.clip(WARINESS[1] * (SHARP_CUE / scatter) ** 2, *WARINESS)  # a blunt cue's own misfit also lasts
    return relations, float(wariness), "in flight, tilt is read from drag"


def _scatter(one: Learned) -> float:
    return float(np.average(one.table.spread, weights=one.support))


def _slope(rotor: Rotor) -> float:
    """Speed for each unit of force under linear drag, in the tables' units."""
    return -layout.DRAG_UNIT / layout.FORCE_UNIT / rotor.drag_per_s


def _drag_pairs(flights: Sequence[SmoothedFlight], rotor: Rotor) -> list[Pairs]:
    """Speed along each axis across the thrust, against the force along it, less the straight line's."""

    velocity = pooled(flights, lambda flight: flight.mean(flight.smoothed.velocity_m_s))
    speed = rotations.unrotate(pooled(flights, SmoothedFlight.middle_attitude), velocity) * layout.DRAG_UNIT
    return [
        Pairs(
            layout.DRAG + i,
            f"speed {'xyz'[i]} beyond linear drag",
            "m/s",
            layout.DRAG_UNIT,
            layout.FORCE_CHANNEL + i,
            channel(flights, layout.FORCE_CHANNEL + i),
            speed[:, i] - _slope(rotor) * channel(flights, layout.FORCE_CHANNEL + i),
            stretches(flights),
            flying(flights),
            fades=False,
            rival=None,
        )
        for i in rotor.across
    ]


def _flying_pairs(flights: Sequence[SmoothedFlight], source: int, source_name: tuple[str, float] | None) -> Pairs:
    """+1 in flight and -1 elsewhere, against throttle or vibration."""
    inputs, sign = channel(flights, source), 2 * flying(flights) - 1
    per_unit = layout.DRAG_UNIT
    return Pairs(
        layout.FLYING,
        "in flight",
        "",
        per_unit,
        source,
        inputs,
        sign * per_unit,
        stretches(flights),
        fades=False,
        rival=-per_unit,
        source_name=source_name,
    )


def _tells_flight(gate: Learned) -> bool:
    right = gate.table.decode(gate.pairs.inputs)[0] * gate.pairs.outputs > 0
    return gate.held_out >= SOME_GAIN and bool(right.mean() >= LEAST_GATE_ACCURACY)


def _off_when_idle(gate: Learned) -> Learned:
    """Below the least input that was seen in flight, the vehicle is not flying, even if the log never landed."""
    pairs, table = gate.pairs, gate.table
    least = np.nanpercentile(pairs.inputs[pairs.outputs > 0], 1)
    low = min(table.low, round(least / 2))
    inputs = np.linspace(low, table.high, layout.CELLS + 1)
    mean = np.where(
        inputs < 0.7 * least, -pairs.per_unit, table.decode(inputs)[0].clip(-pairs.per_unit, pairs.per_unit)
    )
    return gate.regridded(Table(table.source, low, table.high, mean, 0 * mean))


def _whole_drag(one: Learned, slope: float, doubt: float) -> Learned:
    """The straight line, plus the learned departure from it if that held up, out to beyond the log's speeds."""
    reach = min(REACH * max(abs(one.table.low), abs(one.table.high)), int(-32000 / slope))
    inputs = np.linspace(-reach, reach, layout.CELLS + 1)
    departure = one.table.decode(inputs)[0]
    if one.held_out < CLEAR_GAIN:
        one = replace(one, use="only the straight line is used")
        departure[:] = np.average(one.table.mean, weights=one.support)
    spread = doubt * np.hypot(_scatter(one), GAIN_SPREAD * slope * inputs)
    mean = slope * inputs + departure
    return one.regridded(Table(one.table.source, -reach, reach, mean, spread))
