"""Models and logs for the web page, and its server around them."""

from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np

from hebbfuse import Model, Tracker
from hebbfuse.model.image import Table, with_gains, with_tables
from hebbfuse.model.quantiser import Channel, Quantiser
from hebbfuse.toolchain.native import load_kernel
from hebbfuse.web.replayed import ReplayedLog
from hebbfuse_firmware.kernel import state as at
from hebbfuse_protocol import layout, output
from support.boards import flight

# Each socket's channel, and the inputs at its ends. Some are too narrow for the flight.
SPANS = {
    layout.ROLL: (layout.ROLL_CUE, -51000, 51000),
    layout.PITCH: (layout.PITCH_CUE, -9000, 9000),
    **{layout.COMPASS_OFFSET + i: (layout.THROTTLE_CHANNEL, 0, 16000 + 2000 * i) for i in range(3)},
    **{layout.GYRO_THERMAL + i: (layout.TEMPERATURE_CHANNEL, 2000, 3000 + 200 * i) for i in range(6)},
    layout.VELOCITY: (layout.SPEED_CHANNEL, 0, 1000),
    layout.VELOCITY + 1: (layout.RATE_CHANNEL + 2, -8000, 8000),
    layout.VELOCITY + 2: (layout.FORCE_CHANNEL + 2, -3000, 3000),
    layout.NEAR_TRUST: (layout.ACTIVITY, 0, 500),
    layout.GYRO_TRUST: (layout.VIBRATION, 0, 200),
    layout.MAG_TRUST: (layout.ROTATION, 0, 2000),
    layout.HEADING: (layout.HEADING_CUE, -51000, 51000),
    layout.FIELD_TRUST: (layout.STRENGTH, 2000, 4000),
    **{layout.GYRO_CURVE + i: (0, -1500, 1500) for i in range(3)},
}


def full_model():
    """Every socket holds a curve of its own."""
    wave = np.linspace(0, 4, layout.CELLS + 1)
    tables = {}
    for socket, span in SPANS.items():
        size = 4000 if socket >= layout.GYRO_CURVE else 100
        tables[socket] = Table(*span, size * np.sin(wave + socket), 400 + 100 * np.cos(wave - socket), (30, 600))
    image = with_gains(with_tables(Model.blank().image, tables), {layout.HAS_VELOCITY: 1})
    return Model(image, Quantiser(throttle=Channel(("current",), 1000.0), speed=Channel(("speed",), 100.0)))


def full_log():
    """A tumble with every input. The speed is lost for its last three seconds."""
    log = flight().log
    t_s = log.t_s
    extras = {"current": 2 * t_s, "temperature": 22 + t_s, "speed": np.where(t_s < 7, 1 + t_s / 2, np.nan)}
    return replace(log, extras=extras)


def kernel_state(model, log, t_s):
    """After the row at that time, and the rates at which that row read the gyro curves."""
    records = model.quantiser.records(log)[: np.searchsorted(log.t_s, t_s) + 1]
    state, words = np.zeros(at.STATE_WORDS, np.int32), np.zeros(output.OUTPUT_WORDS, np.int32)
    load_kernel().run(state, model.image, records[:-1], np.empty((len(records) - 1, 1), np.int32), False, words)
    uncorrected = state.copy()
    load_kernel().step(uncorrected, with_gains(model.image, {layout.HAS_CURVES: 0}), records[-1], words.copy())
    load_kernel().step(state, model.image, records[-1], words)
    return state, uncorrected[at.LAST_RATE : at.LAST_RATE + 3]


@contextmanager
def replayed(model, pieces, frame=None, names=("a.model", "a.csv"), **options):
    tracker = Tracker(model, frame, **options)
    with TemporaryFile() as file:
        source = ReplayedLog(file, model, tracker.frame, names, aligned="nose" in options, north=True)
        for piece in pieces:
            source.add(piece, tracker.feed(piece))
        yield source
