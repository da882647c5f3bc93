"""The rival claims about the motion: which one leads, and how well the attitude is then known."""

import numpy as np
import pytest

from hebbfuse.model import Model
from hebbfuse_protocol.output import LEARNED_MOTION, TRAVELLING
from support.estimates import during, errors, flagged, overconfident, part, track
from support.vehicles import learned, trip

VEHICLES = ["car", "aeroplane"]


def assert_flies_well(flight, attitude, start_s=3, tilt_deg=1.0):
    found = errors(flight, attitude, start_s)
    assert found.inclination_deg < tilt_deg and found.heading_deg < 2 * tilt_deg
    assert max(overconfident(flight, attitude)) < 0.02
    assert np.median(attitude.tilt_sd_deg[during(flight, start_s)]) < 1 + tilt_deg


@pytest.mark.parametrize("motion", VEHICLES)
@pytest.mark.parametrize("by_hand", [False, True], ids=["blank", "learned by hand"])
def test_a_model_that_knows_no_vehicle_travels(motion, by_hand):
    flight = trip(motion)
    attitude = track(flight, learned("tumble") if by_hand else Model.blank())
    assert_flies_well(flight, attitude)
    assert flagged(flight, attitude, TRAVELLING, 15, 105) > 0.95
    assert flagged(flight, attitude, LEARNED_MOTION) == 0


@pytest.mark.parametrize("motion", VEHICLES)
def test_a_start_at_speed_finds_the_horizon(motion):
    flight = part(trip(motion), 20, 105)
    assert_flies_well(flight, track(flight, learned("tumble")), start_s=60, tilt_deg=2.0)


def test_a_hand_stays_near():
    flight = trip("tumble")
    assert flagged(flight, track(flight), TRAVELLING | LEARNED_MOTION) < 0.05


@pytest.mark.parametrize("motion", [*VEHICLES, "quadrotor"])
def test_the_learned_claim_leads_on_its_own_vehicle(motion):
    flight = trip(motion)
    attitude = track(flight, learned(motion))
    assert_flies_well(flight, attitude, tilt_deg=0.5)
    assert flagged(flight, attitude, LEARNED_MOTION, 15, 105) > 0.9


@pytest.mark.parametrize("vehicle", ["quadrotor", "car"])
def test_a_vehicles_model_gives_way_in_the_hand(vehicle):
    flight = trip("tumble")
    attitude = track(flight, learned(vehicle))
    assert_flies_well(flight, attitude)
    assert flagged(flight, attitude, TRAVELLING | LEARNED_MOTION, 10) < 0.1


def test_a_multirotors_model_gives_way_in_a_car():
    flight = trip("car")
    attitude = track(flight, learned("quadrotor"))
    assert_flies_well(flight, attitude)
    assert flagged(flight, attitude, TRAVELLING, 15, 105) > 0.85


def test_the_lead_passes_from_the_hand_to_the_flight():
    flight = trip("quadrotor", tumble_s=30)
    attitude = track(flight, learned("quadrotor"))
    assert_flies_well(flight, attitude)
    assert (
        flagged(flight, attitude, LEARNED_MOTION, 10, 30)
        < 0.1
        < 0.9
        < flagged(flight, attitude, LEARNED_MOTION, 50, 110)
    )
