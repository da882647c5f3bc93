"""Tell from the sensors alone whether a log is of a multirotor in flight, and with what drag."""

import numpy as np

from hebbfuse.calibration.trajectory.sensors import Rotor
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.core.arrays import Flags, Floats
from hebbfuse.core.series import blur, squared, widen

SLOW_STEPS = 12  # slower changes of the velocity are not known without the drag
LEAST_FLYING_STEPS = 50
LEAST_EXPLAINED = 0.2  # logs of hands and wheeled vehicles give under 0.1
DRAG_RANGE_PER_S = (0.05, 2.5)


def flying_steps(steps: Steps, axis: int) -> Flags:
    """The steps that could be flight with the thrust along this axis; none if they are not most of the motion."""
    force = steps.accel.mean
    moving = ~(steps.rest | steps.gap | steps.accel_out) & (steps.powered | ~steps.powered.any())
    flying = ~widen(~(moving & (squared(force) < 1.25 * force[:, axis] ** 2)), 3)
    return flying & (flying.sum() >= max(LEAST_FLYING_STEPS, 0.5 * moving.sum()))


def find_rotor(steps: Steps, speed_m_s: Floats) -> Rotor | None:
    """Regress the sideways force on the body's velocity (steps, 3), which must have been found without drag."""
    if steps.rest.all():
        return None
    axis = int(np.abs(np.median(steps.accel.mean[~steps.rest], axis=0)).argmax())
    flying = flying_steps(steps, axis)
    if not flying.any():
        return None
    felt, speed = (blur(np.delete(values[flying], axis, axis=1), 2) for values in (steps.accel.mean, speed_m_s))
    felt, speed = (values - blur(values, SLOW_STEPS) for values in (felt, speed))
    weight = np.ones((len(felt), 1))
    for _ in range(4):  # take-offs and landings are outliers
        drag = -np.sum(weight * felt * speed) / max(np.sum(weight * speed**2), 1e-9)
        misfit = squared(felt + drag * speed)[:, None]
        weight = 1 / (1 + misfit / (6 * np.median(misfit) + 1e-12))
    explained = 1 - np.sum(weight * misfit) / max(np.sum(weight * felt**2), 1e-9)
    found = explained > LEAST_EXPLAINED and DRAG_RANGE_PER_S[0] < drag < DRAG_RANGE_PER_S[1]
    return Rotor(axis, float(drag), float(explained)) if found else None
