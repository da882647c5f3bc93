"""Each socket on a simulated vehicle whose flaws are known."""

from dataclasses import replace

import numpy as np
import pytest

from hebbfuse.core import rotations
from hebbfuse.learning import learn
from hebbfuse.learning.fitting import Pairs, fit
from hebbfuse.model.image import calibrated_image, read_table
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT, Flaws
from hebbfuse_protocol import layout
from support.estimates import errors, track

MOTORS = Flaws(motor_field_ut=(18.0, -12.0, 10.0), motor_exponent=3.0, vibration_m_s2=1.0, unrelated_columns=3)


def kept(model):
    return {relation["socket"] for relation in model.learned["relations"] if relation["kept"]}


def means(model, socket, inputs):
    """(n, 3) what a socket's three tables give; inputs are (n,) or (n, 3)."""
    inputs = np.broadcast_to(np.reshape(inputs, (len(inputs), -1)), (len(inputs), 3))
    return np.column_stack([read_table(model.image, socket + i).decode(inputs[:, i])[0] for i in range(3)])


def without_tables(model):
    return replace(model, image=calibrated_image(model.calibration, model.quantiser))


@pytest.fixture(scope="module")
def quadrotor():
    flight = simulate("quadrotor", replace(MOTORS, motor_columns=True), seconds=120, tumble_s=30)
    return flight, learn(flight.log)


def test_nonlinear_motor_curve_is_found_among_unrelated_columns(quadrotor):
    flight, model = quadrotor
    assert model.quantiser.throttle.columns == ("motor1", "motor2", "motor3", "motor4")
    throttle = np.r_[0, np.percentile(flight.throttle[flight.throttle > 0.3], [5, 25, 50, 75, 95])]
    offset_ut = means(model, layout.COMPASS_OFFSET, throttle * model.quantiser.throttle.gain) / 128
    truth_ut = flight.flaws.motor_field(throttle)
    line_ut = np.outer(throttle, throttle @ truth_ut / (throttle @ throttle))
    assert np.abs(offset_ut - truth_ut).max() < 0.5 < np.abs(line_ut - truth_ut).max()


def test_driver_is_found_whatever_its_name():
    flight = simulate("quadrotor", MOTORS, seconds=120, tumble_s=30)
    extras = {{"throttle": "aux9"}.get(name, name): values for name, values in flight.log.extras.items()}
    model = learn(replace(flight.log, extras=extras))
    assert model.quantiser.throttle.columns == ("aux9",)
    assert layout.COMPASS_OFFSET in kept(model)


def test_drag_gives_speed(quadrotor):
    flight, model = quadrotor
    force = np.array([-0.5, 0.5]) * layout.FORCE_UNIT
    speeds = means(model, layout.VELOCITY, force)[:, :2] / layout.VELOCITY_UNIT
    assert speeds[0] - speeds[1] == pytest.approx([1 / flight.flaws.drag_per_s] * 2, rel=0.1)


def test_tables_lower_the_error_of_another_flight(quadrotor):
    flight = simulate("quadrotor", quadrotor[0].flaws, seed=1)
    after, before = (errors(flight, track(flight, model)) for model in (quadrotor[1], without_tables(quadrotor[1])))
    assert after.inclination_deg < 0.7 * before.inclination_deg
    assert after.total_deg < 0.7 * before.total_deg


def test_missing_throttle_falls_back_safely(quadrotor):
    flight = simulate("quadrotor", quadrotor[0].flaws, seed=1)
    flight = replace(flight, log=replace(flight.log, extras={}))
    after, before = (errors(flight, track(flight, model)) for model in (quadrotor[1], without_tables(quadrotor[1])))
    assert after.total_deg < 1.2 * before.total_deg


def test_warm_up():
    flaws = Flaws(
        warm_up_c=20.0,
        gyro_bias_per_c=(5e-4, -4e-4, 3e-4),
        gyro_bias_per_c2=(2e-5, 1e-5, -3e-5),
        accel_offset_per_c=(0.012, -0.01, 0.015),
    )
    flight = simulate("tumble", flaws, seconds=180)
    model = learn(flight.log)
    temperature = np.percentile(flight.log.extras["temperature"], [10, 30, 60, 90])
    for socket, unit, truth, tolerance in (
        (layout.GYRO_THERMAL, layout.CORRECTION_UNIT, flaws.gyro_bias(temperature), 1e-3),
        (layout.ACCEL_THERMAL, layout.FORCE_UNIT, flaws.accel_offset(temperature), 0.04),
    ):
        found = means(model, socket, 100 * temperature) / unit
        assert np.abs(found - found.mean(0) - truth + truth.mean(0)).max() < tolerance < np.ptp(truth, axis=0).max() / 4


def test_gyro_curve():
    flaws = Flaws(gyro_cubic=(2e-3, -2e-3, 2e-3))
    flight = simulate("tumble", flaws, seconds=180)
    model = learn(flight.log)
    rates = np.linspace(-1, 1, 9)[:, None] * np.percentile(np.abs(flight.log.gyro), 97, axis=0)
    read = model.calibration.gyro.apply(rates + rates**3 * flaws.gyro_cubic)
    curved = read + means(model, layout.GYRO_CURVE, read * layout.CURVE_RATE_UNIT) / layout.CORRECTION_UNIT
    assert np.std(curved - rates) < 0.75 * np.std(read - rates)
    flight = simulate("tumble", flaws, seed=1)
    assert (
        errors(flight, track(flight, model)).total_deg < errors(flight, track(flight, without_tables(model))).total_deg
    )


def bent(vectors, across, along, angle):
    """Vectors turned within a plane, by an angle that depends on their direction in it."""
    turned = vectors.copy()
    plane = vectors[:, along] + 1j * vectors[:, across]
    plane *= np.exp(1j * angle(np.angle(plane)))
    turned[:, along], turned[:, across] = plane.real, plane.imag
    return turned


@pytest.mark.parametrize(("socket", "across"), [(layout.ROLL, 1), (layout.PITCH, 0)])
def test_tilt_relation_undoes_a_bent_cue(socket, across):
    flight = simulate("tumble", seconds=480, rate_hz=100)
    steady = flight.log.accel - 0.9 * rotations.unrotate(flight.attitude, flight.acceleration_m_s2)
    model = learn(replace(flight.log, accel=bent(steady, across, 2, lambda cue: np.radians(2) * np.sin(3 * cue))))
    assert socket in kept(model)
    cues = np.radians([-30, 30])
    assert np.degrees(read_table(model.image, socket).decode(cues * 16384)[0] / 16384) == pytest.approx(
        [2, -2], abs=0.95
    )


def test_heading_relation_undoes_deviation():
    flight = simulate("robot", seconds=240)
    flaws = lambda cue: np.radians(4) * np.sin(3 * cue)  # noqa: E731
    model = learn(replace(flight.log, mag=bent(flight.log.mag, 0, 1, flaws)))
    cues = np.radians(np.arange(-150, 180, 60))
    assert np.degrees(read_table(model.image, layout.HEADING).decode(cues * 16384)[0] / 16384) == pytest.approx(
        -np.degrees(flaws(cues)), abs=1.3
    )


def test_trust_follows_what_disturbs_the_compass():
    flight = simulate("tumble", seconds=120)
    rotation = np.abs(flight.log.gyro).sum(axis=1, keepdims=True)
    noise = np.random.default_rng(0).normal(0, 1, flight.log.mag.shape) * (0.1 + rotation)
    model = learn(replace(flight.log, mag=flight.log.mag + noise))
    table = read_table(model.image, layout.MAG_TRUST)
    slow, fast = table.decode(np.percentile(rotation, [15, 90]) * layout.ROTATION_UNIT)[1]
    assert layout.MAG_TRUST in kept(model)
    assert table.source == layout.ROTATION
    assert fast > 1.8 * slow


@pytest.mark.parametrize("motion", ["tumble", "robot", "hover"])
def test_sound_sensors_get_no_corrections_and_lose_nothing(motion):
    model = learn(simulate(motion, Flaws(unrelated_columns=2), seconds=90).log)
    assert not kept(model) - {*range(layout.VELOCITY, layout.HEADING), layout.FIELD_TRUST}
    flight = simulate("tumble", seed=1)
    assert errors(flight, track(flight, model)).total_deg < errors(flight, track(flight)).total_deg + 0.3


def test_badly_built_quadrotor_beats_the_blank_model():
    model = learn(simulate("quadrotor", BADLY_BUILT, seconds=120, tumble_s=30).log)
    flight = simulate("quadrotor", BADLY_BUILT, seed=1)
    assert errors(flight, track(flight, model)).total_deg < 2 < 20 < errors(flight, track(flight)).total_deg


@pytest.mark.parametrize("curve", [np.square, np.tanh, lambda x: np.sin(2 * x), lambda x: x**3 - x])
def test_table_matches_its_relation_within_three_percent(curve):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1.5, 1.5, 3000)
    y = 4000 * (curve(x) + rng.normal(0, 0.05, 3000))
    learned = fit(Pairs(0, "y", "", 1.0, layout.THROTTLE_CHANNEL, 8000 * x, y, np.arange(3000) // 334, fades=False))
    inputs = np.linspace(*learned.relation.span, 500)
    mean, spread, _ = learned.relation.decode(inputs)
    assert np.abs(np.subtract(learned.table.decode(inputs), (mean, spread))).max() < 0.03 * np.ptp(mean)
