"""What learning finds of how a vehicle moves."""

import numpy as np
import pytest

from hebbfuse import learn
from hebbfuse.model.image import read_table
from hebbfuse_protocol import layout, record
from support.vehicles import CROOKED, SPEED_DELAY_S, SPEED_SCALE, learned, speedometer, trip, with_speed


def axes(model):
    """By rows, in the vehicle's true forward-left-up."""
    return model.image[layout.AXES :][:9].reshape(3, 3) / (layout.ONE / 2) @ CROOKED.board_mounting


@pytest.mark.parametrize("motion", ["car", "aeroplane"])
def test_the_direction_of_travel_is_found_at_an_odd_angle(motion):
    model = learned(motion)
    assert model.image[layout.HAS_VELOCITY]
    assert axes(model)[0] == pytest.approx([1, 0, 0], abs=np.radians(3))
    usual_m_s = [
        read_table(model.image, layout.VELOCITY + axis).fallback[0] / layout.VELOCITY_UNIT for axis in range(3)
    ]
    assert 12 < usual_m_s[0] < 17 and usual_m_s[1:] == pytest.approx([0, 0], abs=0.5)
    assert any("travels mostly along" in finding for finding in model.findings)


def test_the_thrust_is_found_at_an_odd_angle():
    assert axes(learned("quadrotor"))[2] == pytest.approx([0, 0, 1], abs=np.radians(2))


def test_a_hand_is_no_vehicle():
    assert not learned("tumble").image[layout.HAS_VELOCITY]


def test_the_speeds_scale_and_delay_are_found():
    model = learned("car", speed=True)
    table, true_m_s = (
        read_table(model.image, layout.VELOCITY),
        np.array([8.0, 16.0, 30.0]),
    )  # the last is beyond the log
    assert model.quantiser.speed.columns == ("speed",) and table.source == layout.SPEED_CHANNEL
    found_m_s = table.decode(SPEED_SCALE * true_m_s * record.SPEED_UNIT)[0] / layout.VELOCITY_UNIT
    assert found_m_s == pytest.approx(true_m_s, rel=0.04)
    assert model.image[layout.SPEED_DELAY] / layout.DELAY_UNIT == pytest.approx(SPEED_DELAY_S, abs=0.12)


def test_a_speed_column_that_never_moves_is_left_out():
    flight = trip("car", seed=0)
    model = learn(with_speed(flight, 0 * speedometer(flight)).log)
    assert model.image[layout.HAS_VELOCITY] and not model.quantiser.speed.columns
