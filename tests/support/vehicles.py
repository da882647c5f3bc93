"""Simulated vehicles whose chips lie at an odd angle, and the models that are learned from them."""

from dataclasses import replace
from functools import cache

import numpy as np

from hebbfuse import Model, learn
from hebbfuse.model.image import Table, with_gains, with_tables
from hebbfuse.model.quantiser import Channel, Quantiser
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import Flaws, mounting
from hebbfuse_protocol import layout

RATE_HZ = 50
CROOKED = Flaws(board_mounting=mounting("y, x, -z", (25, -20, 35)), gyro_bias_rad_s=(0.01, -0.008, 0.006))
SPEED_SCALE, SPEED_DELAY_S = 1.15, 0.5


@cache
def trip(motion, seed=1, seconds=120, tumble_s=0, **flaws):
    """Models are learned on seed 0, so any other is unseen."""
    return simulate(motion, replace(CROOKED, **flaws), seconds=seconds, rate_hz=RATE_HZ, seed=seed, tumble_s=tumble_s)


def speedometer(flight):
    """What a late and overstating speed input reads."""
    speed_m_s = np.linalg.norm(np.cumsum(flight.acceleration_m_s2, axis=0), axis=1) / RATE_HZ
    return SPEED_SCALE * np.interp(flight.log.t_s - SPEED_DELAY_S, flight.log.t_s, speed_m_s)


def with_speed(flight, speed_m_s):
    return replace(flight, log=replace(flight.log, extras={"speed": speed_m_s}))


@cache
def learned(motion, speed=False):
    flight = trip(motion, seed=0, tumble_s=30 if motion == "quadrotor" else 0)
    return learn((with_speed(flight, speedometer(flight)) if speed else flight).log)


def speed_model(column="speed"):
    """A model made without learning, whose forward speed is the column's."""
    knots = np.linspace(0, 32, layout.CELLS + 1) * layout.VELOCITY_UNIT
    table = Table(layout.SPEED_CHANNEL, 0, 3200, knots, 0 * knots + 256, (0, 2560))
    words = with_gains(with_tables(Model.blank().image, {layout.VELOCITY: table}), {layout.HAS_VELOCITY: 1})
    return Model(words, Quantiser(speed=Channel((column,), 100.0)))
