"""The problems that came and went during the logs: motors, magnets, vibration, and sensors that failed."""

from collections.abc import Iterator, Sequence

import numpy as np

from hebbfuse.calibration import Calibration
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats, Words
from hebbfuse.core.wording import sentence
from hebbfuse.learning.corrections import heading_shift_deg, motor_field_ut
from hebbfuse.learning.cycles import SmoothedFlight, pooled
from hebbfuse.model.verdict import HEAVY_VIBRATION_M_S2, Problem, problem

LASTING_PERCENT = 95  # of the cycles; what is rarer than the rest, the estimator rides through
LEAST_FIELD_SHARE = 0.08  # a smaller change of the field is within the fit's own errors
WIRES = "move the compass away from the motors and the power wires, and twist the wires together"


def condition_problems(
    flights: Sequence[SmoothedFlight], calibration: Calibration, image: Words, tilt_gap_deg: Floats
) -> Iterator[Problem | None]:
    """`tilt_gap_deg` is, for each cycle, how far the replayed tilt is from the smoother's."""
    if calibration.mag:
        yield from _fields(flights, calibration, image)
    shaken = vibration_m_s2(flights) > HEAVY_VIBRATION_M_S2
    if shaken.mean() > 1 - LASTING_PERCENT / 100:
        text = f"Vibration reaches {np.percentile(vibration_m_s2(flights), LASTING_PERCENT):.0f} m/s²."
        advice = "Balance whatever spins, and mount the board on foam or rubber."
        yield problem(text, "tilt", np.percentile(tilt_gap_deg[shaken], LASTING_PERCENT), advice, most="moderate")
    steps = [flight.smoothed.steps for flight in flights]
    if clipped_s := sum(each.dt_s[each.gyro.clipped].sum() for each in steps):
        lost_deg = max(np.degrees(each.gyro.size * each.dt_s / 4)[each.gyro.clipped].max(initial=0) for each in steps)
        text = f"The gyro was at the end of its range for about {clipped_s:.1f} s."
        yield problem(text, "tilt", lost_deg, "Choose a wider range, or turn more slowly.", most="moderate")
    for name, title in (("gyro_out", "gyro"), ("accel_out", "accelerometer")):
        if out_s := sum(each.dt_s[getattr(each, name)].sum() for each in steps):
            text = f"The {title} was dead or stuck for about {out_s:.0f} s."
            yield problem(text, "tilt", max(tilt_gap_deg.max(), 5.0), "Check its wiring and power, and record again.")


def vibration_m_s2(flights: Sequence[SmoothedFlight]) -> Floats:
    """For each cycle, the accelerometer's RMS roughness on one axis."""
    return pooled(flights, lambda one: one.mean(one.smoothed.by_row(one.smoothed.steps.accel.noise)))


def _fields(flights: Sequence[SmoothedFlight], calibration: Calibration, image: Words) -> Iterator[Problem | None]:
    attitude = pooled(flights, SmoothedFlight.middle_attitude)

    def effect(text: str, field_ut: Floats, advice: str, corrected: bool, most: str = "serious") -> Problem | None:
        size_ut = np.percentile(np.linalg.norm(field_ut, axis=1), LASTING_PERCENT)
        effect_deg = np.percentile(np.abs(heading_shift_deg(attitude, field_ut, calibration)), LASTING_PERCENT)
        notable = corrected or size_ut > LEAST_FIELD_SHARE * calibration.field_ut
        return problem(text.format(size_ut), "heading", effect_deg * notable, advice, corrected, most)

    motors_ut = motor_field_ut(flights, image)
    advice = f"Keep feeding the board the same throttle or current. For a lasting cure, {WIRES}."
    yield effect("The motors add {:.0f} µT at the compass.", motors_ut, advice, corrected=True)
    iron_ut = pooled(flights, lambda flight: flight.mean(flight.smoothed.iron_ut))
    if calibration.vehicle == "hand":
        text = "A magnet or a motor beside the compass changed its field by {:.0f} µT."
        advice = f"Remove any magnet, and record again. For a motor, log its current or throttle, or {WIRES}."
    else:
        text = "Something that moves with the board, such as a motor, changes the field at the compass by {:.0f} µT"
        text += " beyond what the model corrects." if motors_ut.any() else "."
        driven = any(flight.smoothed.steps.powered.any() for flight in flights)
        advice = sentence(WIRES) if driven else f"Log the current or throttle and learn again, or {WIRES}."
    yield effect(text, iron_ut, advice, corrected=False, most="moderate")
    around_ut = pooled(flights, lambda flight: flight.mean(flight.smoothed.field_ut)) - calibration.field_enu_ut
    text = "Steel or magnets in the surroundings bent the field by {:.0f} µT."
    advice = "Power up away from steel, since north is taken from there. The gyro bridges a passing disturbance."
    yield effect(text, rotations.unrotate(attitude, around_ut), advice, corrected=False, most="minor")
