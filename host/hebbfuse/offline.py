"""The smoother's answer in the form that `replay` gives."""

import numpy as np

from hebbfuse.calibration import calibrate
from hebbfuse.core import frames, rotations
from hebbfuse.core.arrays import pieces
from hebbfuse.core.attitude import Attitude
from hebbfuse.core.log import Log
from hebbfuse.model import Model
from hebbfuse.model.matching import check_match, require_type
from hebbfuse.smoothing import smooth
from hebbfuse_protocol import output
from hebbfuse_protocol.defaults import LOOK_AHEAD
from hebbfuse_protocol.layout import DELAY_UNIT

UNKNOWN_HEADING_DEG = 180 / 3**0.5  # the spread of an angle that could be anything


def smooth_attitude(
    log: Log,
    model: Model | None = None,
    frame: str | None = None,
    hemisphere: str | None = None,
    *,
    reversed_sensor: str | None = None,
    aligned: bool = False,
    motion: bool = False,
) -> Attitude:
    """The best attitude at each row, using the whole log.

    Args:
        model: gives the calibration; without one, the log calibrates itself.
        frame: "ned", "enu" or "nwu". By default the model's, or "ned" for a log that rests with z down, else "enu".
        hemisphere, reversed_sensor, aligned: as for `calibrate`; used only without a model.
        motion: also give corrected rates and acceleration without gravity.
    """
    require_type(log, Log)
    if model is None:
        calibration = calibrate([log], hemisphere, reversed_sensor=reversed_sensor, aligned=aligned)
        frame = frames.checked(frame or ("ned" if calibration.z_down else "enu"))
    else:
        require_type(model, Model)
        calibration, frame = model.calibration, frames.checked(frame or model.frame)
        check_match(model, log)
        log = model.quantiser.in_learned_units(log)
    smoothed = smooth(log, calibration)
    quaternion = np.empty((len(log), 4))
    for rows in pieces(len(log)):
        ahead_rad = calibration.gyro.apply(log.gyro[rows]) * (LOOK_AHEAD / DELAY_UNIT)  # the gyro's delay, as on board
        ahead = rotations.multiply(smoothed.attitude[rows], rotations.from_rotvec(ahead_rad))
        quaternion[rows] = frames.from_enu(ahead, frame)
    status = np.full(len(log), output.NO_COMPASS * (not smoothed.has_compass), np.int32)
    for flag, where in (
        (output.AT_REST, smoothed.rest),
        (output.MAG_DISTURBED, smoothed.mag_disturbed),
        (output.GYRO_CLIPPED, smoothed.by_row(smoothed.steps.gyro.clipped)),
        (output.ACCEL_CLIPPED, smoothed.by_row(smoothed.steps.accel.clipped)),
        (output.GAP, smoothed.by_row(smoothed.steps.gap)),
        (output.GYRO_DEAD, smoothed.by_row(smoothed.steps.gyro_out)),
        (output.ACCEL_DEAD, smoothed.by_row(smoothed.steps.accel_out)),
    ):
        status[where] |= flag
    tilt_deg = np.degrees(smoothed.tilt_spread_rad.clip(calibration.doubt.tilt_rad))  # as on the board
    heading_deg = np.degrees(smoothed.heading_spread_rad.clip(calibration.doubt.least_heading_rad))
    if not smoothed.has_compass:
        heading_deg[:] = UNKNOWN_HEADING_DEG
    rate, linear = smoothed.motion() if motion else (None, None)
    noise = (calibration.gyro.noise, calibration.accel.noise)
    return Attitude(log.t_s, quaternion, frame, tilt_deg, heading_deg, status, rate, linear, noise)
