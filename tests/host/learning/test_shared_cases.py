"""The small logs that once gave a wrong model, through the command line."""

import polars as pl
import pytest

from hebbfuse import Model, evaluate
from hebbfuse.commands.cli import main
from hebbfuse.core.frames import GRAVITY_M_S2

pytestmark = pytest.mark.full


@pytest.fixture
def case(shared, tmp_path):
    def run(name, learning, flown, *options):
        folder, model, out = shared / "cases" / name, tmp_path / "m.hfm", tmp_path / "out.csv"
        assert main(["learn", str(folder / learning), "-o", str(model), *options]) == 0
        assert main(["replay", str(model), str(folder / flown), "-o", str(out)]) == 0
        return Model.load(model).calibration, pl.read_csv(out), lambda: evaluate(out, folder / flown)

    return run


@pytest.mark.parametrize("name", ["accel_mirrored", "accel_negated", "accel_negated_ned"])
def test_a_reversed_accelerometer(shared, case, tmp_path, capsys, name):
    log = shared / "cases" / name / "log.csv"
    assert main(["learn", str(log), "--hemisphere", "north", "-o", str(tmp_path / "m.hfm")]) == 1
    assert "--reversed accelerometer" in capsys.readouterr().err
    assert case(name, "log.csv", "log.csv", "--hemisphere", "north", "--reversed", "accelerometer")[2]().total_deg < 2


def test_balancer_tilt(case):
    assert case("balancer_tilt", "drive.csv.gz", "parked.csv")[1]["pitch_deg"][-1] == pytest.approx(-10, abs=0.1)


def test_car_circles(case):
    assert case("car_circles", "circles.csv", "circles.csv")[0].gyro.offset == pytest.approx([0, 0, 0], abs=0.003)


def test_level_compass_turned(case):
    _, attitude, score = case("level_compass_turned", "log.csv", "log.csv")
    assert score().heading_deg < 3 * attitude["heading_sd_deg"].min()


def test_smooth_owns_up_to_a_compass_mounting_that_level_turns_cannot_confirm(shared, tmp_path):
    log, out = shared / "cases" / "level_compass_turned" / "log.csv", tmp_path / "out.csv"
    assert main(["smooth", str(log), "-o", str(out)]) == 0
    assert evaluate(out, log).heading_deg < 3 * pl.read_csv(out)["heading_sd_deg"].min()


@pytest.mark.parametrize("learning", ["dropped.csv", "false_iron.csv"])
def test_slow_compass(case, learning):
    found, _, score = case("slow_compass", learning, "other_flight.csv")
    assert found.field_ut == pytest.approx(48, abs=0.5) and found.mag.offset == pytest.approx([0, 0, 0], abs=0.5)
    assert score().heading_deg < 1


def test_aeroplane_counts(case):
    """Its load factor is never steady in flight, so only the rest at its start shows one g."""
    assert GRAVITY_M_S2 / case("aeroplane_counts", "log.csv", "log.csv")[0].accel.unit == pytest.approx(2048, rel=0.015)
