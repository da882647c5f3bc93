"""The board's own recorder on MicroPython's Pico port, with littlefs on emulated flash."""

import runpy
from pathlib import Path

import pytest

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
