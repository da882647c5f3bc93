"""How a sensor's values become physical ones."""

from dataclasses import dataclass, field

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Sensor:
    """One triad: `matrix @ (value - offset)` is in rad/s, m/s² or µT, in the gyro's axes.

    Attributes:
        matrix: (3, 3) unit, mounting, gains and cross-axis terms.
        offset: (3,) in the log's own values: bias, or hard iron.
        delay_s: a value in the row at time t belongs to the attitude at t - delay_s, where a row's attitude
            includes that row's rate over the time step before it.
    """

    matrix: Floats = field(default_factory=lambda: np.eye(3))
    offset: Floats = field(default_factory=lambda: np.zeros(3))
    delay_s: float = 0.0

    def apply(self, values: Floats) -> Floats:
        """Physical values (..., 3), not shifted in time."""
        physical = values @ self.matrix.T
        physical -= self.matrix @ self.offset
        return physical

    @property
    def transform(self) -> Floats:
        """The matrix (3, 4) that does the same to [value, 1]."""
        return np.column_stack([self.matrix, -self.matrix @ self.offset])


@dataclass(frozen=True, eq=False)
class Rotor:
    """A multirotor in flight: the specific force across the thrust is -drag times the velocity across it.

    Attributes:
        thrust: (3,) a unit vector in the gyro's axes.
        drag_per_s: the coefficient.
        explained: the share of the sideways force's variance that it accounts for.
    """

    thrust: Floats
    drag_per_s: float
    explained: float

    @property
    def axis(self) -> int:
        """The gyro axis (0 to 2) nearest to the thrust."""
        return int(np.abs(self.thrust).argmax())

    @property
    def across(self) -> list[int]:
        """The other two."""
        return [axis for axis in range(3) if axis != self.axis]

    @property
    def plane(self) -> Floats:
        """(2, 3) unit vectors at right angles to the thrust and to each other."""
        nearest = np.eye(3)[self.axis] * np.sign(self.thrust[self.axis])
        return rotations.rotate(rotations.between(nearest, self.thrust), np.eye(3)[self.across])
