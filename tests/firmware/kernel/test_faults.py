"""What goes wrong in flight, and how the estimator gets through it."""

import numpy as np
import pytest

from hebbfuse.model import Model
from hebbfuse.sim import flight_flaws as faults
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import Flaws
from hebbfuse.tracking import run_records
from hebbfuse_protocol import output
from support.estimates import during, errors, flagged, track

BIASED = Flaws(gyro_bias_rad_s=(0.01, -0.01, 0.015))
MOTIONS = ["tumble", "robot"]


def run(motion, fault, seconds=80):
    flight = simulate(motion, BIASED, seconds=seconds, faults=[fault])
    return flight, track(flight)


@pytest.mark.parametrize("motion", [*MOTIONS, "still"])
def test_magnet_nearby_is_outvoted(motion):
    flight, attitude = run(motion, faults.NearbyMagnet(20, 35))
    assert errors(flight, attitude, 20).heading_deg < 2
    assert flagged(flight, attitude, output.MAG_DISTURBED, 22, 34) > 0.9
    assert (
        flagged(flight, attitude, output.MAG_DISTURBED, 2, 19)
        == flagged(flight, attitude, output.MAG_DISTURBED, 70)
        == 0
    )


@pytest.mark.parametrize("motion", MOTIONS)
def test_magnet_stuck_on_is_learned(motion):
    flight, attitude = run(motion, faults.StuckMagnet(20), seconds=200)
    assert errors(flight, attitude, 20).heading_deg < 3
    assert flagged(flight, attitude, output.MAG_DISTURBED, 100) == 0


@pytest.mark.parametrize("motion", MOTIONS)
def test_changed_room_keeps_the_heading(motion):
    flight, attitude = run(motion, faults.ChangedRoom(20))
    assert errors(flight, attitude, 20).heading_deg < 2


@pytest.mark.parametrize("motion", MOTIONS)
@pytest.mark.parametrize("turn_deg", [40, 170])
def test_heading_is_never_locked_out(motion, turn_deg):
    flight, attitude = run(motion, faults.ChangedRoom(10, turn_deg=turn_deg), seconds=120)
    assert errors(flight, attitude, 10, 25).heading_deg < 3
    late = errors(flight, attitude, 90)
    assert abs((late.offset_deg + turn_deg + 180) % 360 - 180) < 3


@pytest.mark.parametrize("motion", MOTIONS)
def test_wrong_start_is_mended(motion):
    flight, attitude = run(motion, faults.NearbyMagnet(-5, 6), seconds=100)
    assert errors(flight, attitude, 1, 2).heading_deg > 30
    assert errors(flight, attitude, 50).heading_deg < 3


@pytest.mark.parametrize("motion", MOTIONS)
@pytest.mark.parametrize(
    ("fault", "flag"),
    [
        (faults.Overrange(20, 0.15), output.GYRO_CLIPPED),
        (faults.Clipping(19, 21), output.ACCEL_CLIPPED),
        (faults.Gap(18, 20.5), output.GAP),
        (faults.Gap(20, 20.15), output.GAP),
    ],
)
def test_recovers_from_lost_motion(motion, fault, flag):
    flight, attitude = run(motion, fault)
    assert flagged(flight, attitude, flag, 18, 21) > 0 == flagged(flight, attitude, flag, 22)
    assert errors(flight, attitude, 26).inclination_deg < 1.5
    assert errors(flight, attitude, 45).total_deg < 3


@pytest.mark.parametrize("kind", [faults.Dead, faults.Stuck])
@pytest.mark.parametrize(
    ("sensor", "flag", "usable_deg"),
    [("mag", output.MAG_DEAD, 2), ("accel", output.ACCEL_DEAD, 4), ("gyro", output.GYRO_DEAD, 25)],
)
def test_dead_sensor_is_flagged_and_worked_around(kind, sensor, flag, usable_deg):
    flight, attitude = run("robot", kind(20, 45, sensor), seconds=100)
    assert flagged(flight, attitude, flag, 25, 45) > 0.95
    assert flagged(flight, attitude, flag, 0, 20) == flagged(flight, attitude, flag, 46) == 0
    assert errors(flight, attitude, 27, 45).total_deg < usable_deg
    assert errors(flight, attitude, 80).total_deg < 3


def test_dead_sensors_values_are_inferred():
    sound = simulate("robot", BIASED)
    rows = during(sound, 30, 55)
    flight = simulate("robot", BIASED, faults=[faults.Dead(20, sensor="gyro")])
    assert np.corrcoef(track(flight, motion=True).rate_rad_s[rows, 2], sound.log.gyro[rows, 2])[0, 1] > 0.7

    model = Model.blank()
    flight = simulate("robot", BIASED, faults=[faults.Dead(20, sensor="mag")])
    words = run_records(model.image, model.quantiser.records(flight.log), output.OUTPUT_WORDS)
    misfit_ut = words[rows, output.FIELD : output.FIELD + 3] / output.FIELD_ONE - sound.log.mag[rows]
    assert np.sqrt(np.nanmean(misfit_ut**2)) < 1.0
