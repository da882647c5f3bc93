"""What people pass to the Python interface by habit or by mistake."""

import numpy as np
import pandas as pd
import pytest

from hebbfuse import HebbfuseError, Model, Tracker, Units, from_arrays, replay, smooth_attitude

GYRO, ACCEL = np.zeros((5, 3)), np.tile([0, 0, 9.8], (5, 1))
LOG = from_arrays(GYRO, ACCEL, rate_hz=100)
DATES = pd.date_range("2024-03-01", periods=5, freq="10ms")


@pytest.mark.parametrize("times", [DATES, DATES.to_numpy(), pd.Series(DATES.tz_localize("UTC")), DATES - DATES[0]])
def test_dates_and_durations_become_seconds(times):
    assert np.diff(from_arrays(GYRO, ACCEL, t_s=times).t_s) == pytest.approx(0.01, abs=1e-6)


def test_masked_values_are_no_samples():
    mag = np.ma.masked_equal([[20, 0, -40], [-999] * 3, [21, 0, -40], [-999] * 3, [22, 0, -40]], -999)
    assert np.isnan(from_arrays(GYRO, ACCEL, mag, rate_hz=100).mag[:, 0]).tolist() == [False, True, False, True, False]


@pytest.mark.parametrize("unit", ["deg/s", -1.0, np.nan])
def test_a_unit_is_a_positive_number(unit):
    with pytest.raises(HebbfuseError, match="positive number"):
        from_arrays(GYRO, ACCEL, rate_hz=100, units=Units(unit))


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (replay, (LOG, Model.blank())),
        (replay, (Model.blank(), "flight.csv")),
        (smooth_attitude, (Model.blank(), LOG)),
        (smooth_attitude, (LOG, "model.hfm")),
    ],
)
def test_paths_and_swapped_arguments_are_named(function, arguments):
    with pytest.raises(HebbfuseError, match="expected a"):
        function(*arguments)


@pytest.mark.parametrize("sample", [("abc", ACCEL[0]), (GYRO[0], None), (GYRO[0], None, (1, 2, 3)), ([1e308] * 3,) * 2])
def test_unsound_samples_are_refused(sample):
    with pytest.raises(HebbfuseError, match="three finite values"):
        Tracker(Model.blank()).update(0.0, *sample)
