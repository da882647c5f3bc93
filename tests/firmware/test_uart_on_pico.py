"""The UART on MicroPython's own Pico port. Times are the emulated board's."""

import runpy
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from hebbfuse.board import Board, connection, installer, raw_repl, uart
from hebbfuse.commands.cli import main
from hebbfuse.core.errors import HebbfuseError
from support.ground_station import GroundStation, assert_agree, listen, of_type

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("pico_port")]
MAVLINK, RADIO = (uart.choose("0,0,1", None, protocol) for protocol in ("mavlink", "hebbfuse"))
LONGEST_STALL_US = 2000


@pytest.fixture(scope="module")
def bench():
    bench = runpy.run_path(str(Path(__file__).parents[2] / "tools/bench/uart.py"))
    with pytest.MonkeyPatch.context() as patch:  # the host's time-outs go by the wall clock
        for module in (connection, raw_repl):
            patch.setattr(module, "PATIENCE_S", 60.0)
        yield bench | bench["PICO"]


def test_the_uart_the_bridge_and_monitor_agree_and_wrong_pins_are_refused(bench, capsys):
    with bench["running"](installer.MAIN_PY.decode(), 200, uart=MAVLINK) as pico, GroundStation() as station:
        pico.connect().close()
        with listen(pico.uart_port) as sent:
            words = ["--json", "--count", "60", "--rate", "200", "--mavlink", station.address]
            assert not main(["monitor", "--port", pico.port, *words])
        assert_agree(capsys.readouterr().out, station.messages(), sent, z_up=True)
        with raw_repl.raw_repl(pico.port) as repl:
            uart.check_opens(MAVLINK | {"pins": [1, 8, 9]}, repl.exec)
            with pytest.raises(HebbfuseError, match="bad TX pin"):
                uart.check_opens(MAVLINK | {"pins": [0, 8, 9]}, repl.exec)


def test_a_program_without_a_link_sends_mavlink_at_1_khz_and_tells_of_a_silent_imu(bench):
    with bench["running"](bench["CONTROLLER"].replace("link=True", ""), uart=MAVLINK) as pico:
        while pico.watch(0.1).allocations:
            pass
        with listen(pico.uart_port) as sent:
            counts = pico.watch(0.5)
            pico.set_imu_connected(False)
            pico.watch(0.3)
    assert (counts.allocations, counts.unaligned) == (0, 0) and counts.load < 0.32 and counts.longest_busy_us < 1200
    times_ms = [message.time_boot_ms for message in of_type(sent, "ATTITUDE")]
    assert len(times_ms) >= 9 and np.median(np.diff(times_ms)) == pytest.approx(50, abs=2)
    assert [message.get_type() for message in sent[-3:]] == ["HEARTBEAT", "SYS_STATUS", "PARAM_VALUE"]
    assert not sent[-2].onboard_control_sensors_health


def test_a_radio_neither_stalls_nor_stops_a_controller_at_1_khz(bench):
    with bench["running"](uart=RADIO) as pico, pico.connect() as usb, Board(pico.uart_port, 57600) as far:
        far.connection.resend_s = bench["RESEND_S"]
        alone = pico.watch(0.2)
        far.connection.port.write(bench["NOISE"][:400])
        assert far.info().model == usb.info().model
        with closing(far.telemetry()) as attitudes:
            assert np.diff([each.t_s for each in islice(attitudes, 3)]) == pytest.approx(0.1, abs=0.002)
        counts = pico.counts()
    assert counts.longest_busy_us - alone.longest_busy_us <= LONGEST_STALL_US
    assert (counts.allocations, counts.unaligned, counts.lost_usb_events) == (0, 0, 0)
