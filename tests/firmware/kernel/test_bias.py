"""The gyro's bias: a slow turn is none, and a warm-up is followed."""

import numpy as np
import pytest

from hebbfuse.sim.flight import simulate
from hebbfuse_protocol.output import AT_REST
from support.estimates import during, errors, flagged, overconfident, part, track
from support.vehicles import CROOKED, trip

WARMING = {"warm_up_c": 20, "warm_up_s": 100, "gyro_bias_per_c": (5e-4, -4e-4, 5e-4)}  # by 0.6 °/s on an axis


@pytest.mark.parametrize("start_s", [0, 10], ids=["from rest", "already turning"])
def test_a_slow_turn_that_the_compass_shows_is_not_rest(start_s):
    flight = part(simulate("turntable", CROOKED, seconds=120, rate_hz=100), start_s, 115)
    attitude = track(flight)
    assert flagged(flight, attitude, AT_REST, 30) == 0
    assert errors(flight, attitude, 30).heading_deg < 3  # of a turn of 100°
    assert max(overconfident(flight, attitude, 30)) < 0.02


@pytest.mark.parametrize("motion", ["tumble", "car"])
@pytest.mark.parametrize("start_s", [0, 20], ids=["from rest", "with no rest"])
def test_a_warm_up_is_followed_in_motion(motion, start_s):
    flight = part(trip(motion, seconds=300, **WARMING), start_s, 285)
    attitude = track(flight, motion=True)
    assert errors(flight, attitude, 50).inclination_deg < 2.5
    late = errors(flight, attitude, 200)
    assert late.inclination_deg < 1 and late.heading_deg < 5
    missed = flight.log.gyro - attitude.rate_rad_s - flight.flaws.gyro_bias(flight.log.extras["temperature"])
    assert np.abs(missed[during(flight, 240)].mean(axis=0)).max() < 3e-3


@pytest.mark.parametrize("motion", ["tumble", "car"])
@pytest.mark.parametrize("start_s", [0, 20], ids=["from rest", "with no rest"])
def test_the_doubt_covers_a_warm_up(motion, start_s):
    flight = part(trip(motion, seconds=300, **WARMING), start_s, 285)
    assert max(overconfident(flight, track(flight))) < 0.05
