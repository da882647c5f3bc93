"""Writing attitudes as CSV."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hebbfuse.core.arrays import Floats
from hebbfuse.core.attitude import Attitude
from hebbfuse.io.files import PathLike
from hebbfuse.io.tabular import write_text_table

FIRST_TITLES = b"t,qw,qx,qy,qz,roll_deg,pitch_deg,yaw_deg,tilt_sd_deg"


def write_csv(path: PathLike, attitudes: Iterable[Attitude]) -> int:
    """Write the consecutive pieces of an attitude, and return the count of rows."""
    return write_text_table(path, map(_columns, attitudes))


def is_attitude_csv(path: PathLike) -> bool:
    """Whether a file starts as one that `write_csv` wrote."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(len(FIRST_TITLES)) == FIRST_TITLES
    return False


def _columns(attitude: Attitude) -> dict[str, ArrayLike]:
    def short(titles: str, values: Floats | None, decimals: int) -> dict[str, ArrayLike]:
        if values is None:
            return {}
        return dict(zip(titles.split(), values.T.round(decimals).astype(np.float32) + 0, strict=True))

    return {
        "t": attitude.t_s,
        **short("qw qx qy qz", attitude.quaternion, 7),
        **short("roll_deg pitch_deg yaw_deg", attitude.euler_deg, 3),
        **short("tilt_sd_deg heading_sd_deg", np.column_stack([attitude.tilt_sd_deg, attitude.heading_sd_deg]), 2),
        "status": attitude.status,
        "frame": pl.repeat(attitude.frame, len(attitude), eager=True),
        **short("rate_x_rad_s rate_y_rad_s rate_z_rad_s", attitude.rate_rad_s, 5),
        **short("linear_x_m_s2 linear_y_m_s2 linear_z_m_s2", attitude.linear_m_s2, 3),
    }
