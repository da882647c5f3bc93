"""The calibration's remaining doubt as words of the image, so that the board starts that wide and reports it."""

import numpy as np

from hebbfuse.calibration import Calibration
from hebbfuse_protocol import layout
from hebbfuse_protocol.defaults import BLANK_GAINS
from hebbfuse_protocol.output import ANGLE_ONE

BIAS_REPEATS_RAD_S = 0.007  # how far a calibrated gyro's bias is expected to be off at the next power-up
USUAL_IRON_UT = 1.0  # the blank gains suit compasses that were calibrated this well
WIDEST_IRON_UT = 12.0  # what the kernel's variances hold, beside a strange first field
UNRESTED_FIELD_UT = 8.0  # a field that was never seen at rest may hold so much of the motors'


def doubt_words(calibration: Calibration) -> dict[int, float]:
    doubt = calibration.doubt
    bias_variance = (BIAS_REPEATS_RAD_S**2 + doubt.bias_rad_s**2) * layout.BIAS_SPREAD**2
    iron_ut = np.clip(doubt.iron_ut - USUAL_IRON_UT, 0, WIDEST_IRON_UT)
    iron_variance = BLANK_GAINS[layout.IRON_START] + (iron_ut * layout.FIELD_SPREAD) ** 2
    unrested = calibration.vehicle != "hand" and not calibration.coverage.rest_s
    field_ut = iron_ut.max() + (UNRESTED_FIELD_UT if unrested else 0.0)
    return {
        **dict(enumerate(np.minimum(bias_variance, BLANK_GAINS[layout.BIAS_START]), layout.BIAS_START)),
        **dict(enumerate(iron_variance, layout.IRON_START)),
        layout.USUAL_FIELD: BLANK_GAINS[layout.USUAL_FIELD] + field_ut * layout.STRENGTH_UNIT,
        layout.LEAST_TILT_SD: doubt.tilt_rad * ANGLE_ONE,
        layout.LEAST_HEADING_SD: doubt.least_heading_rad * ANGLE_ONE,
    }
