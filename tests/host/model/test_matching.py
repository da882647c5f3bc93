"""A model that meets a log in another form than the one it was learned from."""

from dataclasses import replace

import numpy as np
import pytest

from hebbfuse import SI, HebbfuseError, Model, Units, learn, replay, simulate, smooth_attitude, write_log
from hebbfuse.commands.cli import main
from hebbfuse.model.quantiser import Quantiser
from hebbfuse.sim.flight_flaws import Dead, Flaws, Stuck, StuckMagnet

IRON = Flaws(hard_iron_ut=(20, -10, 15), motor_field_ut=(10, 5, -15))


def unstated(motion="tumble", **options):
    return replace(simulate(motion, IRON, seconds=30, rate_hz=50, **options).log, units=Units())


@pytest.fixture(scope="module")
def model():
    return learn(simulate("quadrotor", IRON, seconds=50, tumble_s=20, rate_hz=50).log)


@pytest.mark.parametrize("motion", ["tumble", "quadrotor"])
@pytest.mark.parametrize(
    ("sensor", "factor", "named"),
    [
        ("gyro", 57.3, "gyro"),
        ("gyro", 1 / 57.3, "gyro"),
        ("mag", 0.01, "compass"),
        ("mag", 10, "compass"),
        ("mag", 1000, "compass"),
    ],
)
def test_other_unstated_units_are_refused(model, motion, sensor, factor, named):
    log = unstated(motion)
    with pytest.raises(HebbfuseError, match=f"log's {named}"):
        replay(model, replace(log, **{sensor: getattr(log, sensor) * factor}))


def test_gravity_alone_reveals_the_gyros_unit(model):
    log = unstated()
    with pytest.raises(HebbfuseError, match="log's gyro"):
        smooth_attitude(replace(log, gyro=np.radians(log.gyro), mag=None), model)


@pytest.mark.parametrize(
    "fault", [StuckMagnet(0, field_ut=(400, 0, 300)), Dead(0, 30, "gyro"), Stuck(0, 30, "mag"), Stuck(5, 30, "gyro")]
)
def test_faults_do_not_pass_for_other_units(model, fault):
    log = unstated(faults=[fault])
    assert len(replay(model, log)) == len(log)


@pytest.mark.parametrize(("measured_ut", "stated_ut", "worth_ut"), [(2, 1, 2), (200, 1, 2), (2, 100, 200)])
def test_a_stated_compass_unit_keeps_the_scale_that_was_learned(measured_ut, stated_ut, worth_ut):
    quantiser = Quantiser((1, 1, measured_ut), (1, 1, 1), measured=(False, False, True))
    assert quantiser.gains(replace(unstated(), units=Units(1, 1, stated_ut)))[2] == pytest.approx(worth_ut)


def test_counts_of_unknown_worth_are_not_converted():
    quantiser = Quantiser((1, 1, 0.14), (1, 1, 0.14), measured=(False, False, True))
    with pytest.raises(HebbfuseError, match="one form"):
        quantiser.gains(replace(unstated(), units=SI))


def test_a_unit_that_learning_found_misstated_is_not_believed():
    quantiser = Quantiser((0.0175, 1, 1), (1, 1, 1), misstated_si=(1, 0, 0))
    assert quantiser.gains(replace(unstated(), units=SI))[0] == 0.0175


def test_replay_names_a_missing_input(model, tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("model.hfm", "log.csv", "out.csv")]
    model.save(paths[0])
    write_log(replace(unstated(), extras={}), paths[1])
    assert main(["replay", *paths[:2], "-o", paths[2]]) == 0
    assert "it has no throttle, so" in capsys.readouterr().err
    assert Model.load(paths[0]).quantiser == model.quantiser


def test_both_say_that_heading_is_unknown_without_a_compass(model):
    log = replace(unstated(), mag=None)
    assert smooth_attitude(log, model).heading_sd_deg == pytest.approx(replay(model, log).heading_sd_deg, abs=0.1)
