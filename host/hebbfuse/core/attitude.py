"""Attitudes over time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Floats
from hebbfuse.core.frames import euler_deg


@dataclass(frozen=True)
class Attitude:
    """One row for each of a log's.

    Attributes:
        quaternion: (n, 4) w, x, y, z, turning the gyro's axes into `frame`.
        tilt_sd_deg, heading_sd_deg: the expected size of the error.
        status: flags; `hebbfuse.status_names` spells them out.
        rate_rad_s, linear_m_s2: (n, 3) corrected rates and acceleration without gravity, where asked for.
        noise: the standard deviations of one gyro and one accelerometer reading, in rad/s and m/s²; 0 if unknown.
        aligned: the body's axes are the vehicle's and not the gyro's: x forward, and z down in "ned", else up.
        heading_zeroed: yaw counts from the heading at the start.
    """

    t_s: Floats
    quaternion: Floats
    frame: str
    tilt_sd_deg: Floats
    heading_sd_deg: Floats
    status: NDArray[np.int32]
    rate_rad_s: Floats | None = None
    linear_m_s2: Floats | None = None
    noise: tuple[float, float] = (0.0, 0.0)
    aligned: bool = False
    heading_zeroed: bool = False

    def __len__(self) -> int:
        return len(self.t_s)

    def rows(self, which: slice) -> "Attitude":
        """A stretch, which shares these arrays."""
        columns: dict[str, Any] = {name: v[which] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **columns)

    @property
    def euler_deg(self) -> Floats:
        """(n, 3) roll, pitch and yaw."""
        return euler_deg(self.quaternion)
