"""The board's own recorder on MicroPython's Pico port, with littlefs on emulated flash."""

import runpy
from pathlib import Path

import pytest

from hebbfuse.board import installer

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("pico_port", "patience")]


@pytest.fixture(scope="module")
def bench():
    return runpy.run_path(str(Path(__file__).parents[2] / "tools/bench/recording.py"))


@pytest.mark.parametrize(("seconds", "rate_hz"), [(300, 200), (6, 1000)])
def test_a_recording_has_no_gap_and_the_flash_holds_over_five_minutes(bench, seconds, rate_hz):
    run = bench["record"](seconds, rate_hz, spi=True)
    samples, steady = run.pulled.samples, run.steady
    assert samples.rows == pytest.approx(200 * seconds, rel=0.001, abs=2) and samples.gaps == run.bus_errors == 0
    assert run.pulled.ending == "its time was up" and run.capacity_s > 300
    assert (steady.allocations, steady.lost_usb_events, steady.unaligned, steady.broken) == (0, 0, 0, [])


def test_power_cuts_lose_at_most_two_seconds_and_no_other_file(bench):
    lost_s, harmed = bench["power_cuts"](24)
    assert 0 <= min(lost_s) < 0.7 < max(lost_s) <= 2 and not harmed


def test_an_armed_board_records_from_its_next_power_up_until_the_battery_is_pulled(bench, tmp_path):
    def run_and_cut(seconds):
        pico.watch(seconds)
        pico.power_cycle()
        while not pico.counts().restarts:
            pass

    with bench["flying"](installer.MAIN_PY.decode(), 200, spi=True) as pico:
        with pico.connect() as board:
            assert board.start_recording(at_power_up=True).armed
        run_and_cut(0.1)
        run_and_cut(5)
        with pico.connect() as board:
            board.connection.resend_s = bench["pico_bench"]["RESEND_S"]
            pulled, state = board.pull(tmp_path / "flight.csv"), board.recorder_state()
    assert pulled.samples.seconds > 1.5 and not pulled.samples.gaps and "power was cut" in pulled.ending
    assert (state.armed, state.running, state.recordings) == (False, 0, {})
