"""The format of a board's own recordings, from the firmware's packer to a log."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hebbfuse import HebbfuseError, Model, learn, read_log, replay
from hebbfuse.commands.cli import main
from hebbfuse.core.accuracy import errors
from hebbfuse.core.records import log_of_records, units_of_scales
from hebbfuse.logs.formats.recording import StoredRecording
from hebbfuse.logs.rows import join
from hebbfuse.model.file import is_model
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse_protocol import record
from hebbfuse_protocol.pages import PAGE_BYTES
from support.recordings import SCALES, first_page, packed, page_of

counts = st.integers(-32768, 32767)
records = st.tuples(
    st.integers(0, 2**30 - 1) | st.integers(4990, 5010), *[counts] * 9, st.integers(0, 1), *[counts] * 3
)


def as_streamed(rows):
    rows = np.array(rows)
    return log_of_records(rows[:, record.DT_US].cumsum() / 1e6, rows, units_of_scales(*SCALES), "a test's", True)


def unpacked(data):
    return join(StoredRecording(data).logs())


def noisy(count, step_us=5000, spread=300, seed=0):
    rows = np.random.default_rng(seed).integers(-spread, spread, (count, record.RECORD_WORDS))
    rows[:, record.DT_US], rows[:, record.FRESH] = step_us, np.arange(count) * step_us % 10_000 == 0
    rows[:, record.TEMPERATURE], rows[:, record.SPEED] = 2500, record.ABSENT
    return rows


@settings(max_examples=40)
@given(st.lists(records, min_size=1, max_size=80))
def test_any_records_give_the_log_that_they_give_over_the_cable(rows):
    np.testing.assert_equal(vars(unpacked(packed(rows))), vars(as_streamed(rows)))


@pytest.mark.parametrize("averaged", [2, 5, 8])
def test_averaged_rows_keep_the_rotation_and_put_the_compass_at_the_nearest_time(averaged):
    rows = noisy(1000, step_us=1000, spread=32768)
    rows[:, record.FRESH], rows[:, record.MAG] = np.arange(1000) % 11 == 0, np.arange(1, 1001)  # its own time in ms
    log = unpacked(packed(rows, averaged))
    assert len(log) >= 1000 // averaged - 1 and np.diff(log.t_s) == pytest.approx(averaged / 1000)
    turned = rows[:, record.GYRO : record.GYRO + 3].cumsum(axis=0)[averaged - 1 :: averaged]
    assert np.abs(averaged * log.gyro.cumsum(axis=0) - turned[: len(log)]).max() <= averaged / 2
    late_ms = (1000 * log.t_s - log.mag[:, 0])[1:]
    assert np.nanmax(np.abs(late_ms)) <= averaged / 2 + 1e-9 and abs(np.nanmean(late_ms)) <= 0.6


def test_a_cut_or_damaged_file_loses_only_those_pages(tmp_path):
    data = bytearray(packed(noisy(600)))
    whole = unpacked(bytes(data))
    data[3 * PAGE_BYTES + 100] ^= 1
    (tmp_path / "0001.hfr").write_bytes(data[: -PAGE_BYTES - 1])
    log = read_log(tmp_path / "0001.hfr")
    kept = np.isin(whole.t_s, log.t_s)
    assert np.count_nonzero(np.diff(kept)) == 3 and len(log) > 600 - 3 * 70 and "1 damaged" in log.notes[0]
    np.testing.assert_equal(log.gyro, whole.gyro[kept])


@settings(max_examples=150)
@given(st.lists(st.binary(max_size=40) | st.lists(st.integers(0, 4), max_size=40).map(bytes), max_size=3))
def test_pages_of_any_contents_give_rows_in_order_or_count_as_damaged(contents):
    recording = StoredRecording(first_page() + b"".join(map(page_of, contents)))
    t_s = np.concatenate([[0], *(log.t_s for log in recording.logs())])
    assert (np.diff(t_s) >= 0).all() and len(t_s) - 1 + recording.damaged >= sum(map(bool, contents))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (first_page(version=2), "format 2.*update hebbfuse"),
        (first_page()[:-1], "first page"),
        (first_page(scales="none"), "first page"),
        (first_page(), "no samples"),
    ],
    ids=["newer", "cut", "odd", "empty"],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(tmp_path, data, cause):
    (tmp_path / "0001.hfr").write_bytes(data)
    with pytest.raises(HebbfuseError, match=cause):
        read_log(tmp_path / "0001.hfr")


@pytest.mark.parametrize("command", ["inspect", "convert -o out.csv", "replay -o out.csv blank.hfm"])
def test_the_commands_take_a_recording_for_a_log_and_not_for_a_model(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Model.blank().save("blank.hfm")
    rows = noisy(600)
    rows[:, record.ACCEL + 2] += 2048
    (tmp_path / "0001.hfr").write_bytes(packed(rows))
    assert main([*command.split(), "0001.hfr"]) == 0
    assert not is_model("0001.hfr")


@pytest.mark.full
def test_a_recording_averaged_from_1_khz_learns_as_well_as_every_sample():
    totals_deg = []
    for seed in range(4, 20, 2):  # one flight's error varies severalfold with the noise alone
        first = simulate(flaws=BADLY_BUILT, seconds=70, tumble_s=25, seed=seed, rate_hz=1000)
        second = simulate(flaws=BADLY_BUILT, seconds=40, seed=seed + 1, rate_hz=1000)
        rows, later = (Model.blank().quantiser.records(flight.log) for flight in (first, second))
        rows[:, record.THROTTLE], later[:, record.THROTTLE] = 32767 * first.throttle, 32767 * second.throttle
        models = (learn([as_streamed(rows)]), learn([unpacked(packed(rows.tolist(), averaged=5))]), Model.blank())
        estimates = (replay(model, as_streamed(later), frame="enu").quaternion for model in models)
        totals_deg.append([errors(each[1000:], second.attitude[1000:]).total_deg for each in estimates])
    every_sample, averaged, blank = np.mean(totals_deg, axis=0)
    assert averaged < 1.15 * every_sample < blank / 5
