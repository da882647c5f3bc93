"""What MEMS sensors' errors are usually like, and how far a log's motion lets the joint fit move from that.

Gains are fractions, turns radians, offsets m/s² and µT, and delays seconds.
"""

from dataclasses import replace

import numpy as np

from hebbfuse.calibration.steadiness import IRON, STRETCH, TURN
from hebbfuse.calibration.survey import Survey
from hebbfuse.calibration.trajectory.evidence import Prior
from hebbfuse.calibration.trajectory.fit import Fit

PRIORS = {
    "gyro scale": Prior(0.003, 0.015, 0.05, resolution=0.003, floor=0.002),
    "gyro gains": Prior(0.002, 0.015, 0.04, resolution=0.003, floor=0.002),
    "gyro shear": Prior(0.0015, 0.0015, 0.02, resolution=0.002, floor=0.0007),
    "accel scale": Prior(0.01, 0.02, 0.05, resolution=0.02),
    "accel gains": Prior(0.003, 0.012, 0.03, resolution=0.015),
    "accel shear": Prior(0.001, 0.001, 0.01, resolution=0.004),
    "accel turn": Prior(0.004, 0.004, 0.1, resolution=0.006),
    "accel offset": Prior(0.05, 0.25, 0.6, resolution=0.15),
    "accel delay": Prior(0.002, 0.002, 0.03, resolution=0.003),
    "mag gains": Prior(0.01, 0.06, 0.15, resolution=0.015, floor=0.01),
    "mag shear": Prior(0.007, 0.04, 0.1, resolution=0.01, floor=0.01),
    "mag turn": Prior(0.007, 0.007, 0.15, resolution=0.01, floor=0.01),
    "mag offset": Prior(0.5, 10.0, 30.0, resolution=1.0, floor=0.7),
    "mag delay": Prior(0.02, 0.02, 0.15, resolution=0.02),
}
ODD_TURN = Prior(0.03, 0.03, 0.3, resolution=0.02)  # of a compass that the survey found at an odd angle
MEASURED_SCALE = Prior(0.1, 0.1, 0.1, resolution=0.03)  # of a gyro whose unit came from the survey
HABIT_M_S2 = 0.15  # drag, trim and turning one way pass for an accelerometer offset of about this size
COMPASS_SHAPE = {"mag gains", "mag shear", "mag turn", "mag offset"}
GYRO_SHAPE = {"gyro gains", "gyro shear"}
ACCEL_SHAPE = {"accel gains", "accel shear"}
LEEWAY = 2.0  # of the standard deviations that the test of steadiness leaves


def priors_of(first: Survey) -> dict[str, Prior]:
    priors = {name: prior for name, prior in PRIORS.items() if name.split()[0] in first.start}
    if first.gyro_unit_measured:
        priors["gyro scale"] = MEASURED_SCALE
    if first.compass and first.compass.twisted:
        priors["mag turn"] = ODD_TURN
    # Accelerations can fake an odd angle in the survey, so the accelerometer's must prove itself in the fit.
    turn = priors["accel turn"]
    return priors | {"accel turn": replace(turn, widest=turn.widest + float(np.linalg.norm(first.accel.turn_rad)))}


def narrowed(priors: dict[str, Prior], fit: Fit, first: Survey, handled: bool) -> dict[str, Prior]:
    """The joint fit blames the sensors for a vehicle's habits, so there it only refines what the survey has shown."""
    fixed = _not_shown(fit, first, handled)
    priors = {name: prior for name, prior in priors.items() if name not in fixed}
    if not fit.tilts_widely():
        offset, (shown, doubt) = priors["accel offset"], fit.shown_offset_m_s2()
        usual = offset.raw if "accel" in first.raw else offset.trimmed
        if not (np.abs(shown) > LEEWAY * doubt + usual).any():
            priors["accel offset"] = replace(offset, widest=usual, floor=np.minimum(doubt, HABIT_M_S2))
        elif fit.rotor:  # an error along the thrust says nothing of the others, and no turn tells them from drag
            priors["accel offset"] = replace(offset, raw=usual, floor=HABIT_M_S2)
    compass = first.compass
    if compass and (compass.trimmed or not fit.tumbled()):
        found = compass.weighed
        stretch = np.abs(found.unknowns[STRETCH]) + LEEWAY * found.sd(STRETCH)
        reaches = {
            "mag offset": np.abs(found.iron_ut) * compass.trimmed + LEEWAY * found.sd(IRON),
            "mag turn": np.abs(found.unknowns[TURN]) * (not compass.twisted) + LEEWAY * found.sd(TURN),
            "mag gains": stretch[:2],
            "mag shear": stretch[2:],
        }
        priors |= {name: replace(priors[name], widest=reach) for name, reach in reaches.items() if name in priors}
    return priors


def _not_shown(fit: Fit, first: Survey, handled: bool) -> set[str]:
    """The constants that this motion cannot tell from its own habits, and that keep their starting values."""
    fixed: set[str] = set()
    small_turns, vehicle = not fit.turns_widely(~fit.steps.gap), fit.travelling.any() and not handled
    if small_turns or (vehicle and fit.rotor and not first.compass):
        # A hand or vehicle that tilts as it moves passes for gain errors, and in small turns the room passes for iron.
        fixed |= GYRO_SHAPE if first.gyro_unit_measured else GYRO_SHAPE | {"gyro scale"}
    if small_turns and first.compass and first.compass.trimmed and not first.compass.twisted:
        fixed |= COMPASS_SHAPE
    if vehicle or not fit.tilts_widely():  # sway that goes with a roll passes for a gain
        fixed |= ACCEL_SHAPE
        if vehicle or not first.accel.margin:  # and spin for a turn
            fixed.add("accel turn")
    if vehicle and fit.rotor and "accel" not in first.raw:  # a multirotor's size trades against its drag
        fixed.add("accel scale")
    return fixed
