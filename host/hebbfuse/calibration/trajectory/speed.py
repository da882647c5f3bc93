"""A speed column as evidence: from wheels, a pitot tube or a GPS, of unknown scale and delay, and possibly broken."""

from dataclasses import dataclass

import numpy as np

from hebbfuse.calibration.trajectory.guess import velocity_per_speed
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.calibration.trajectory.strapdown import Sums
from hebbfuse.core.arrays import Flags, Floats
from hebbfuse.core.series import block_means, blur, widen

LEAST_STEPS = 25
MOST_LEFT = 0.8  # of the force that a steady speed leaves unexplained
JUMP = 0.3  # of the usual speed in one step, which no vehicle manages
AS_STATED = 0.5  # a scale this near to one is taken to be m/s
STATED_SPREAD = 0.07
MEASURED_SPREAD = 0.3
DELAY_SPREAD_S = 0.3
FIRST_ERROR_M_S = 2.0
LEAST_ERROR_M_S = 0.05
ERROR_STEPS = 25
ERROR_LASTS_S = 2.0


@dataclass(frozen=True)
class Speed:
    """A speed that the force bears out.

    Attributes:
        m_s, change_m_s2: (steps,) its size in each step, roughly scaled, and how fast that changes.
        usable: the steps that have it.
        velocity_m_s: (knots, 3) the velocity in the body's axes that it suggests.
        spreads: of its constants in the fit.
    """

    m_s: Floats
    change_m_s2: Floats
    usable: Flags
    velocity_m_s: Floats
    spreads: dict[str, float]

    @classmethod
    def of(cls, samples: Samples, steps: Steps, attitude: Floats, force: Sums) -> "Speed | None":
        """None unless the speed explains the force in turns and in changes of pace. `attitude` is the gyro's own."""
        logged = block_means(samples.speed, steps.rows[:-1] + 1)
        known = np.isfinite(logged) & ~steps.gap
        if known.sum() < LEAST_STEPS:
            return None
        knots_s = samples.t_s[steps.rows]
        middles_s, usual = knots_s[1:] - steps.dt_s / 2, np.quantile(np.abs(logged[known]), 0.75)
        jumps = np.abs(np.diff(logged, prepend=logged[0])) > JUMP * usual
        usable = ~widen(~known | jumps, 2)
        if usable.sum() < LEAST_STEPS:
            return None
        at_knots, logged = (np.interp(t_s, middles_s[usable], logged[usable]) for t_s in (knots_s, middles_s))
        velocity, explained = velocity_per_speed(steps, attitude, force, at_knots, usable)
        scale = float(np.linalg.norm(velocity))
        _, if_steady = velocity_per_speed(steps, attitude, force, np.ones(len(at_knots)), usable)
        if 1 - explained > MOST_LEFT * (1 - if_steady):  # any column with the right mean explains the turns
            return None
        stated = abs(np.log(scale)) < AS_STATED
        if stated:
            velocity, scale = velocity / scale, 1.0
        m_s = np.abs(logged) * scale
        spreads = {"speed scale": STATED_SPREAD if stated else MEASURED_SPREAD, "speed delay": DELAY_SPREAD_S}
        return cls(m_s, blur(np.gradient(m_s, middles_s), 3), usable, at_knots[:, None] * velocity, spreads)

    def variance(self, steps: Steps, misfit_m_s: Floats | None = None) -> Floats:
        """(steps,) of the speed's equation, given how far it has been off."""
        error = FIRST_ERROR_M_S**2 if misfit_m_s is None else blur(misfit_m_s**2 * self.usable, ERROR_STEPS)
        return np.where(self.usable, (LEAST_ERROR_M_S**2 + error) * ERROR_LASTS_S / steps.usual_s, np.inf)
