"""The compiled loops around the kernel, against the same arithmetic in numpy."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hebbfuse import HebbfuseError, Log, Model, Tracker, replay, simulate
from hebbfuse.core import frames
from hebbfuse.model.quantiser import Channel, Quantiser
from hebbfuse.tracking import run_records
from hebbfuse_protocol import output, record

QUANTISER = Quantiser(count_si=(0.5, 1.0, 4.0), throttle=Channel(("motor1", "motor2"), 10.0))
VALUES = (
    st.floats(-1e300, 1e300) | st.integers(-70_000, 70_000).map(lambda n: n / 2) | st.sampled_from([np.nan, np.inf])
)


@pytest.fixture(scope="module")
def log():
    return simulate("tumble", seconds=10).log


@settings(max_examples=40)
@given(arrays(float, (4, 12), elements=VALUES), arrays(float, 4, elements=st.floats(-2e9, 2e9) | st.floats(0, 0.01)))
def test_records_are_rounded_and_saturated(values, t_s):
    extras = dict(zip(("motor1", "motor2", "temperature"), values[:, 9:].T, strict=True))
    records = QUANTISER.records(Log(t_s, values[:, :3], values[:, 3:6], values[:, 6:9], extras), 0.0)

    def counts(scaled, absent):
        return np.where(np.isnan(scaled), absent, np.rint(scaled).clip(-32767, 32767))

    expected = [
        np.diff(np.rint(t_s * 1e6), prepend=0).clip(0, 2**30 - 1),
        counts(values[:, :9] * np.repeat([2, 1, 0.25], 3), 0),
        ~np.isnan(values[:, 6]),
        counts((values[:, 9] + values[:, 10]) / 2 * 10, record.ABSENT),
        counts(values[:, 11] * 100, record.ABSENT),
        np.full(4, record.ABSENT),
    ]
    np.testing.assert_array_equal(records, np.column_stack(expected))


@pytest.mark.parametrize("frame", frames.FRAMES)
def test_replay_gives_the_kernels_own_words(log, frame):
    model = Model.blank()
    attitude = replay(model, log, frame, motion=True)
    words = run_records(model.image, model.quantiser.records(log), output.CUE)
    np.testing.assert_array_equal(attitude.quaternion, frames.output_quaternion(words, frame))
    np.testing.assert_array_equal(attitude.status, words[:, output.STATUS])
    tilt_rad, heading_rad = np.radians([attitude.tilt_sd_deg, attitude.heading_sd_deg])
    found = [tilt_rad * output.ANGLE_ONE, heading_rad * output.ANGLE_ONE]
    found += [attitude.rate_rad_s * output.RATE_ONE, attitude.linear_m_s2 * output.ACCEL_ONE]
    np.testing.assert_allclose(np.column_stack(found), words[:, output.TILT_SD :], rtol=1e-12)


def test_arrays_may_have_any_type_and_order_but_not_another_length(log):
    gyro = log.gyro.astype(">f4")
    odd = replace(log, gyro=gyro, accel=np.asfortranarray(log.accel), mag=log.mag[::-1].copy()[::-1])
    np.testing.assert_array_equal(QUANTISER.records(odd), QUANTISER.records(replace(log, gyro=gyro.astype(float))))
    with pytest.raises(HebbfuseError, match="one row for each time"):
        QUANTISER.records(replace(log, accel=log.accel[1:]))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda tracker: pickle.loads(pickle.dumps(tracker))])
def test_a_copy_of_a_tracker_goes_on_by_itself(log, duplicate):
    tracker = Tracker(Model.blank())
    tracker.feed(log.rows(slice(900)))
    whole = replay(Model.blank(), log).quaternion
    for each in (duplicate(tracker), tracker):
        np.testing.assert_array_equal(each.feed(log.rows(slice(900, None))).quaternion, whole[900:])
