"""A car's speed input, sound and failing."""

import numpy as np
import pytest

from hebbfuse_protocol.output import LEARNED_MOTION, NO_SPEED
from support.estimates import during, errors, flagged, overconfident, track
from support.vehicles import learned, speedometer, trip, with_speed

FAILURES = {
    "missing": lambda sound: np.nan,
    "stuck": lambda sound: sound[0],
    "zero": lambda sound: 0.0,
    "absurd": lambda sound: 250.0,
    "in km/h": lambda sound: 3.6 * sound,
    "noise": lambda sound: np.random.default_rng(0).uniform(0, 50, len(sound)),
}


def test_a_sound_speed_is_used_and_narrows_the_doubt():
    flight, model = trip("car"), learned("car", speed=True)
    attitude = track(with_speed(flight, speedometer(flight)), model)
    assert flagged(flight, attitude, NO_SPEED, 1) < 0.02
    assert flagged(flight, attitude, LEARNED_MOTION, 15, 105) > 0.95
    assert errors(flight, attitude, 3).inclination_deg < 0.3
    assert np.median(attitude.tilt_sd_deg) < 0.95 * np.median(track(flight, model).tilt_sd_deg)


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failing_speed_is_flagged_and_left_out_until_it_recovers(failure):
    flight = trip("car")
    speed_m_s, failing = speedometer(flight), during(flight, 40, 80)
    speed_m_s[failing] = FAILURES[failure](speed_m_s[failing])
    attitude = track(with_speed(flight, speed_m_s), learned("car", speed=True))
    assert errors(flight, attitude, 40).inclination_deg < 0.6
    assert max(overconfident(flight, attitude, 40, 80)) < 0.02
    assert flagged(flight, attitude, NO_SPEED, 45, 80) > 0.8
    assert flagged(flight, attitude, NO_SPEED, 95) < 0.02


def test_a_model_without_a_speed_does_not_miss_one():
    flight = trip("car")
    assert flagged(flight, track(flight, learned("car")), NO_SPEED) == 0
