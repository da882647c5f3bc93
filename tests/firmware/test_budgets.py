"""The installed firmware's whole loop, on 32-bit MicroPython."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from hebbfuse.board.info import time_s
from hebbfuse.board.installer import firmware_files
from hebbfuse.board.messages import Decoder
from hebbfuse.core import rotations
from hebbfuse_protocol import output

pytestmark = pytest.mark.full
HOUR_SAMPLES = 720_000
TURN_SAMPLES, TURN_AXIS = 800, np.array([1, 2, 2]) / 3  # the rig's motion


@pytest.fixture(scope="module")
def bench():
    return runpy.run_path(str(Path(__file__).parents[2] / "tools/bench/board.py"))


@pytest.fixture(scope="module", params=["armv7emsp", "armv6m"])
def rig(bench, micropython, tmp_path_factory, request):
    return bench["Rig"](micropython, tmp_path_factory.mktemp("rig"), request.param)


def test_all_but_the_recorder_and_the_uart_is_under_64_kib(rig):
    """The ESP32-S3's is not, since its kernel is plain viper; its filesystem has megabytes."""
    files = firmware_files(rig.arch)
    assert sum(len(data) for name, data in files.items() if "/recording/" not in name) <= 64 * 1024


def test_the_uarts_modules_go_only_on_a_board_that_uses_them(rig):
    def added(*protocols):
        return {Path(name).stem for name in firmware_files(rig.arch, protocols).keys() - rig.files.keys()}

    assert not [name for name in rig.files if re.search("uart|radio|mavlink|playback", name)]
    assert added("mavlink") == {"uart", "mavlink", "mavlink_packets"} and added("hebbfuse") == {"uart", "radio"}


def test_a_whole_install_with_the_recorder_and_both_slots_leaves_15_kib_of_a_pyboards_flash(rig):
    """A new pyboard's own files take about 5 KiB of those."""
    used_bytes, usable_bytes = rig.pyboard_bytes()
    assert any("/recording/" in name for name in rig.files) and sum(map(len, rig.files.values())) < used_bytes
    assert usable_bytes == 95 * 1024 and used_bytes <= 80 * 1024


def test_an_hour_across_tick_wraps_allocates_nothing_and_keeps_the_attitude(rig, tmp_path):
    assert rig.soak(HOUR_SAMPLES, tmp_path / "telemetry") <= 0
    decoder, rows = Decoder(), []
    with open(tmp_path / "telemetry", "rb") as file:
        while data := file.read(1 << 16):
            rows += [(each.sequence, each["index"], time_s(each), *each.output[:5]) for each in decoder.feed(data)]
    sequence, index, t_s, *quaternion, status = np.array(rows).T
    assert (np.diff(sequence) == 1).all() and t_s[-1] - t_s[0] > 3590
    assert np.diff(t_s).min() > 0.01 and np.diff(t_s).max() < 0.03
    truth = rotations.from_rotvec(2 * np.pi * index[:, None] / TURN_SAMPLES * TURN_AXIS)
    drift = rotations.multiply(np.transpose(quaternion) / output.QUATERNION_ONE, rotations.conjugate(truth))
    settled = index > 60 * 200
    head_start = rotations.multiply(drift[settled], rotations.conjugate(drift[settled][0]))
    assert np.degrees(rotations.angle(head_start)).max() < 3
    assert not (status[settled].astype(int) & (output.STARTING | output.GAP)).any()
