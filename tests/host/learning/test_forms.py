"""Learning from logs whose stated units, channels or clocks are not as they should be."""

from dataclasses import replace

import numpy as np
import pytest

from hebbfuse import HebbfuseError, Units, learn, replay, simulate
from hebbfuse.core.accuracy import errors
from hebbfuse.sim.flight_flaws import Flaws

FLIGHT = simulate("tumble", Flaws(field_ut=25, hard_iron_ut=(20, -10, 15)), seconds=30, rate_hz=50)
LOG = FLIGHT.log


def error_deg(model, log=LOG):
    return errors(replay(model, log, "enu").quaternion[150:], FLIGHT.attitude[150:]).total_deg


@pytest.mark.parametrize(("sensor", "factor"), [("gyro", 57.2958), ("gyro", 1 / 57.2958), ("mag", 0.01)])
def test_a_misstated_unit_is_overruled_in_replay_too(sensor, factor):
    log = replace(LOG, **{sensor: getattr(LOG, sensor) * factor})
    assert error_deg(learn(log), log) < 2


@pytest.mark.parametrize(
    "logs",
    [
        [replace(LOG, units=Units())],
        [replace(LOG, mag=None), LOG],
        [LOG, LOG.rows(slice(2))],
        [replace(LOG, t_s=LOG.t_s + 1.7e9 * (LOG.t_s > 25))],
    ],
    ids=["units unstated", "first without a compass", "one of two rows", "clock set on the way"],
)
def test_the_model_suits_the_clean_log(logs):
    assert error_deg(learn(logs)) < 2


def test_pooled_logs_in_different_unstated_units_are_refused():
    log = replace(LOG, units=Units())
    with pytest.raises(HebbfuseError, match="differ"):
        learn([log, replace(log, gyro=np.degrees(log.gyro))])


def test_a_path_in_place_of_a_log_is_named():
    with pytest.raises(HebbfuseError, match="read_log"):
        learn("flight.csv")
