"""Where the body travels, in which direction, and how steadily.

The `cruise` track is the velocity, in the body's axes, of the centre that the body stays near. Held at zero, it claims
little speed and little travel. Set free, it claims that the velocity persists in the body's own axes. How freely it
moves along and across the direction of travel is learned from the track itself. Walks are per root second.
"""

import numpy as np

from hebbfuse.calibration.trajectory.equations import Tracks
from hebbfuse.calibration.trajectory.speed import Speed
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Flags, Floats
from hebbfuse.core.series import blur, squared, widen

FASTEST_M_S = 30.0  # the spread of a speed of which nothing is known
FIRST_WALK_M_S = 0.8
FIRST_SLIP_M_S = 1.0  # slip is the velocity across the direction of travel
LEAST_WALK_M_S = np.array([0.15, 0.05, 0.05])  # along and across
REST_WALK_M_S = 0.003
LEAST_SLIP_M_S = 0.05
SLIP_PER_SPEED = 0.003
# Real motion is smooth, so its mean square counts as white noise that lasts this long.
CHANGE_LASTS_S = 2.0
SLIP_LASTS_S = 4.0
CHANGE_STEPS = 3
NEAR_STEPS = 15
FAR_STEPS = 150
FAR_SHARE = 0.3  # of a variance that comes from the far steps, so that a calm moment is not trusted too much
HALT_M_S = 0.05
HELD_M_S = 0.01

STEADY_STEPS = 25
TRAVEL_M_S = 2.5  # a hand's wander and a sensor's errors pass for less
LEAST_SHOWN_M_S = 0.5
VERY_STEADY = 8.0  # times as much speed as change of it
MARGIN_STEPS = 50


class Cruise:
    """The variances of the equations for the `cruise` track.

    Attributes:
        speed: the speed column, if the log has a sound one.
        travelling: the steps in which the track is free.
        variances: (steps, 3) along `axes`, by equation.
    """

    def __init__(self, steps: Steps, speed: Speed | None) -> None:
        self._steps, self.speed = steps, speed
        self.travelling: Flags = np.ones(len(steps), dtype=bool)
        self.variances: dict[str, Floats] = {}
        self._axes, self._chosen = np.eye(3), False
        slip_m2_s2 = np.full((len(steps), 3), np.inf)
        if speed:
            # The suggested velocities all lie along one line, so only the force can tell sideways from up.
            forward = np.linalg.svd(speed.velocity_m_s, full_matrices=False)[2][0]
            ways = np.column_stack([forward, np.median(steps.accel.mean, axis=0)])
            forward, up, sideways = np.linalg.qr(ways, "complete")[0].T
            self._axes = np.array([forward, sideways, up])
            slip_m2_s2[speed.usable, 1:] = FIRST_SLIP_M_S**2
        self._set(np.full((len(steps), 3), FIRST_WALK_M_S**2), slip_m2_s2, np.ones(len(steps)))

    def choose(self, attitude: Floats, tracks: Tracks, variance: Floats, sure_m_s: float) -> bool:
        """Whether the log shows travel anywhere. If so, the track stays free except where it is surely slow.

        A speed shows when it turns or changes. Under `sure_m_s` it must also be very steady, or be measured.
        """
        attitude, track, doubt2 = attitude[1:], tracks["cruise"][1:], variance[1:].sum(axis=1)
        steady = blur(track, STEADY_STEPS)
        level = rotations.rotate(attitude, steady)[:, :2]
        speed2 = squared(level)
        unsteady2 = blur(squared(rotations.unrotate(attitude, tracks["velocity"][1:]) - steady), FAR_STEPS)
        shown = blur(squared(level - blur(level, FAR_STEPS)), FAR_STEPS) > LEAST_SHOWN_M_S**2
        sure = shown & (speed2 > np.minimum(sure_m_s**2, LEAST_SHOWN_M_S**2 + VERY_STEADY**2 * unsteady2))
        if self.speed:
            sure |= self.speed.usable & (self.speed.m_s > LEAST_SHOWN_M_S)
        sure &= ~self._steps.rest
        self._chosen = bool(sure.sum() > STEADY_STEPS)
        if self._chosen:
            possible = (speed2 + doubt2 > TRAVEL_M_S**2) & ~self._steps.gap
            free = self.travelling = widen(sure | possible, MARGIN_STEPS)
            if not self.speed:
                self._axes = _principal_axes(attitude[free], track[free], float(np.median(doubt2[free])))
            self.learn(tracks["cruise"], np.zeros(2))
        return self._chosen

    def axes(self, aim_rad: Floats) -> Floats:
        """(3, 3) rows in the gyro's axes: the direction of travel, moved by the fit's `aim_rad`, and two across it."""
        return rotations.rotate(rotations.between(self._axes[0], np.append(1.0, aim_rad) @ self._axes), self._axes)

    def learn(self, cruise: Floats, aim_rad: Floats) -> None:
        """Re-estimate the variances, once `choose` has found travel."""
        if not self._chosen:
            return
        along = cruise @ self.axes(aim_rad).T
        change = blur(np.diff(along, axis=0) / self._steps.dt_s[:, None], CHANGE_STEPS)
        walk = LEAST_WALK_M_S**2 + CHANGE_LASTS_S * self._usual(change**2)
        slip = LEAST_SLIP_M_S**2 + (SLIP_PER_SPEED * along[1:, :1]) ** 2 + self._usual(along[1:] ** 2)
        slip[:, 0] = np.inf
        self._set(walk, slip, squared(along[1:]))

    def _usual(self, squares: Floats) -> Floats:
        weight = (self.travelling & ~self._steps.rest & ~self._steps.gap).astype(float)[:, None]
        far = blur(squares * weight, FAR_STEPS) / np.maximum(blur(weight, FAR_STEPS), 0.01)
        return (1 - FAR_SHARE) * blur(squares, NEAR_STEPS) + FAR_SHARE * far

    def _set(self, walk_m2_s3: Floats, slip_m2_s2: Floats, speed_m2_s2: Floats) -> None:
        steps = self._steps
        still = ~widen(~steps.rest, 2)
        walk = np.where(still[:, None], REST_WALK_M_S**2, walk_m2_s3) * steps.dt_s[:, None]
        walk[steps.gap] = FASTEST_M_S**2
        usual = np.minimum(slip_m2_s2 * SLIP_LASTS_S / steps.usual_s, FASTEST_M_S**2 * len(steps))
        # A smooth ride passes for rest, so a halt is only a claim, which fades as the speed disagrees.
        episode = np.cumsum(np.diff(still, prepend=False)) * still
        halt = (HALT_M_S**2 + speed_m2_s2) * np.bincount(episode)[episode]
        usual[still] = np.minimum(usual, halt[:, None])[still]
        usual[~self.travelling] = HELD_M_S**2
        self.variances = {"cruise": walk, "usual cruise": usual}


def _principal_axes(attitude: Floats, cruise: Floats, doubt_m2_s2: float) -> Floats:
    """The level direction that holds most of the track, less its mean if that is unsure; then sideways; then up."""
    mean = cruise.mean(axis=0)
    sure = cruise - mean * np.exp(-(mean @ mean) / (9 * doubt_m2_s2))
    up = rotations.normalise(rotations.unrotate(attitude, [0.0, 0.0, 1.0]).mean(axis=0))
    level = sure - np.outer(sure @ up, up)
    forward = np.linalg.eigh(level.T @ level)[1][:, -1]
    return np.array([forward, np.cross(up, forward), up])
