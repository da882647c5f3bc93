"""Attitudes over time."""

from dataclasses import dataclass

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
    """

    t_s: Floats
    quaternion: Floats
    frame: str
    tilt_sd_deg: Floats
    heading_sd_deg: Floats
    status: NDArray[np.int32]
    rate_rad_s: Floats | None = None
    linear_m_s2: Floats | None = None

    def __len__(self) -> int:
        return len(self.t_s)

    @property
    def euler_deg(self) -> Floats:
        """(n, 3) roll, pitch and yaw."""
        return euler_deg(self.quaternion)
