"""The class that a flight loop uses, run as plain Python."""

from array import array

import numpy as np
import pytest

from hebbfuse import Model, replay, simulate
from hebbfuse.model.image import with_gains
from hebbfuse_firmware.estimator import Estimator
from hebbfuse_protocol import layout

FACING_NORTH = (0, 0, 0, 0, 0, 2048, 400, 0, -800)  # x north, z up


def settle(estimator):
    for _ in range(70):
        estimator.update(5000, *FACING_NORTH)
    return estimator.euler_deg()


def test_values_in_the_logs_form_give_replays_attitude():
    model, log = Model.blank(), simulate("tumble").log.rows(slice(400, 900))
    estimator = Estimator(array("i", model.image))
    for gyro, accel, mag in zip(log.gyro, log.accel, log.mag, strict=True):
        estimator.update_values(5000, *gyro, *accel, *mag[np.isfinite(mag)])
    assert estimator.euler_deg() == pytest.approx(replay(model, log).euler_deg[-1], abs=0.05)


@pytest.mark.parametrize(("frame", "roll_deg", "yaws_deg"), [(0, 0, (90, 80, 170)), (1, 180, (0, 10, -80))])
def test_declination_nose_and_zeroing(frame, roll_deg, yaws_deg):
    estimator = Estimator(array("i", with_gains(Model.blank().image, {layout.FRAME: frame})))
    assert np.abs(settle(estimator)) == pytest.approx([roll_deg, 0, yaws_deg[0]], abs=0.2)
    estimator.set_declination(10)
    assert settle(estimator)[2] == pytest.approx(yaws_deg[1], abs=0.2)
    estimator.nose = "y"
    assert settle(estimator)[2] == pytest.approx(yaws_deg[2], abs=0.2)
    estimator.zero_heading()
    assert settle(estimator)[2] == pytest.approx(0, abs=0.2)


def test_damaged_tables_are_refused():
    image = array("i", Model.blank().image)
    image[100] ^= 1
    with pytest.raises(ValueError, match="damaged"):
        Estimator(image)
