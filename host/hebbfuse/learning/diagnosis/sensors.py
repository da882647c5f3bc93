"""The problems that a calibration shows: what it corrects, and what it had to leave in doubt."""

from collections.abc import Iterator

import numpy as np

from hebbfuse.calibration import Calibration, SensorCalibration
from hebbfuse.calibration.compass import UNKNOWN_NORTH_RAD
from hebbfuse.calibration.coverage import TURNING
from hebbfuse.core.arrays import Floats
from hebbfuse.core.frames import GRAVITY_M_S2, nearest_axis
from hebbfuse.model.verdict import Problem, problem

USUAL_BIAS_RAD_S = 0.035  # any gyro may have this much
KEEP = "Nothing, as long as the sensors stay mounted as they are."
TILTING = {  # a movement that shows how the compass is mounted
    "hand": "tilt it well over to each side as you turn it",
    "multirotor": "fly briskly to and fro and from side to side, or tilt it by hand before take-off",
    "aeroplane": "fly a full banked circle each way, or tilt it by hand before take-off",
    "level": "let it roll and pitch by 10° or more, on slopes, in waves or by hand",
}


def sensor_problems(calibration: Calibration) -> Iterator[Problem | None]:
    yield from _inertial(calibration)
    if calibration.compass_fault:
        advice = f"Check its wiring and move it away from steel, then record again: {TILTING[calibration.vehicle]}."
        yield problem(f"The compass is left out, because {calibration.compass_fault}.", "heading", 180, advice)
    if calibration.mag:
        yield from _compass(calibration, calibration.mag)


def _inertial(calibration: Calibration) -> Iterator[Problem | None]:
    gyro, accel, doubt, up = calibration.gyro, calibration.accel, calibration.doubt, calibration.up
    southern, lying = calibration.hemisphere == "south", f"its gyro's {nearest_axis(up)} axis up"
    if southern and not calibration.signs_confirmed:
        text = f"The log seems to be from the southern hemisphere, with {lying}. A reversed sensor would look the same."
        advice = "Learn again with --hemisphere south to confirm it, or with --hemisphere north if that is wrong."
        yield problem(text, "tilt", 180, advice, most="moderate")
    elif accel.axes != "x, y, z" and not calibration.signs_confirmed:
        text = f"The sensor seems to lie with {lying}. A mirrored accelerometer would look the same."
        advice = "If that is right, nothing. Otherwise learn again with --reversed accelerometer."
        yield problem(text, "tilt", 180, advice, most="minor")
    yield _mounting("accelerometer", accel, "tilt", KEEP)
    offset_m_s2 = np.linalg.norm(accel.matrix @ accel.offset)
    text = f"The accelerometer is off by {offset_m_s2:.2f} m/s²."
    yield problem(text, "tilt", np.degrees(offset_m_s2 / GRAVITY_M_S2), KEEP, corrected=True)
    text = f"The accelerometer's gains are off by {_percent(accel)}."
    yield problem(text, "tilt", np.degrees(accel.stretch / 2), KEEP, corrected=True)
    advice = f"Record again, with a few seconds of rest: {TURNING[calibration.vehicle]}."
    yield problem(
        "The log does not show the accelerometer's offset.", "tilt", np.degrees(doubt.tilt_rad), advice, most="minor"
    )
    text = f"The gyro's gains are off by {_percent(gyro)}, which adds up over a full turn."
    yield problem(text, "heading", 360 * gyro.stretch, KEEP, corrected=True, most="minor")
    if (bias_rad_s := np.abs(gyro.matrix @ gyro.offset).max()) > USUAL_BIAS_RAD_S:
        text = f"The gyro reads {np.degrees(bias_rad_s):.1f} °/s when still, which adds up over ten seconds."
        yield problem(text, "heading", 10 * np.degrees(bias_rad_s), "Nothing.", corrected=True, most="minor")
    if not calibration.mag:
        text = "The log has no rest to show the gyro's bias, which adds up over a minute."
        advice = "Leave it still for three seconds, both in a new recording and after each power-up."
        yield problem(text, "heading", 60 * float(np.degrees(doubt.bias_rad_s @ np.abs(up))), advice, most="moderate")


def _compass(calibration: Calibration, mag: SensorCalibration) -> Iterator[Problem | None]:
    doubt, vehicle, horizontal_ut = calibration.doubt, calibration.vehicle, calibration.field_enu_ut[1]
    advice = (
        "If an autopilot also uses this compass, set its orientation there and calibrate it again before you go on."
    )
    yield _mounting("compass", mag, "heading", advice)
    iron_ut = mag.matrix @ mag.offset
    level_ut = iron_ut if vehicle == "hand" else iron_ut - calibration.up * (calibration.up @ iron_ut)
    text = f"The compass has {np.linalg.norm(iron_ut):.0f} µT of hard iron, from its own offset or a magnet beside it."
    advice = "Learn again whenever you add or move steel, magnets, batteries or the board."
    yield problem(text, "heading", swing_deg(level_ut, horizontal_ut), advice, corrected=True, most="moderate")
    text = f"Steel near the compass, or its own gains, stretch the field by {_percent(mag)} (soft iron)."
    effect_deg = np.degrees(mag.stretch * calibration.field_ut / max(horizontal_ut, 1.0))
    yield problem(text, "heading", effect_deg, advice, corrected=True, most="minor")
    if doubt.north_rad >= UNKNOWN_NORTH_RAD:
        text = "The motion does not show which way the compass is turned on the board, so north is not confirmed."
        advice = (
            "If the compass's x, y and z point the same ways as the gyro's, learn again with --aligned. "
            f"Otherwise record again: {TILTING[vehicle]}."
        )
        yield problem(text, "heading", 180, advice, most="moderate")
    else:
        text = "The motion leaves the compass's hard iron and mounting angle uncertain."
        effect_deg = np.degrees(doubt.least_heading_rad)
        if effect_deg > 3:
            yield problem(text, "heading", effect_deg, f"Record again: {TURNING[vehicle]}.")


def swing_deg(field_ut: Floats, horizontal_ut: float) -> float:
    """The most that a field which turns with the vehicle can move the heading."""
    share = np.linalg.norm(field_ut) / max(horizontal_ut, 1.0)
    return float(np.degrees(np.arcsin(share))) if share < 1 else 180.0


def _mounting(name: str, sensor: SensorCalibration, angle: str, advice: str) -> Problem | None:
    if np.linalg.det(sensor.matrix) < 0:
        text = f"The {name}'s axes are mirrored or reversed against the gyro's ({sensor.axes})."
    else:
        axes = "" if sensor.axes == "x, y, z" else f" ({sensor.axes})"
        text = f"The {name} is turned by {sensor.turn_deg:.0f}° against the gyro{axes}."
    return problem(text, angle, sensor.turn_deg, advice, corrected=True)


def _percent(sensor: SensorCalibration) -> str:
    return f"{100 * sensor.stretch:.1f} %"
