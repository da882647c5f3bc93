import io
import os
import re
import subprocess
import sys
from dataclasses import replace
from itertools import islice

import pytest
from rich.console import Console

from hebbfuse.board.dashboard import Dashboard, pilot_angles
from hebbfuse.board.instruments import Compass, Horizon
from hebbfuse.sim.scene import Chips, Playback
from hebbfuse.sim.virtual import VirtualBoard
from support.boards import HEBBFUSE, connected, flight


def drawn(renderable, width, height):
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(renderable, height=height)
    return console.file.getvalue().splitlines()


@pytest.fixture(scope="module")
def watched():
    with connected(Playback(flight().log)) as (_, board):
        frames = {frame: list(islice(board.telemetry(50, frame), 200)) for frame in ("enu", "nwu")}
        return board.info(), frames


@pytest.mark.parametrize(("width", "height"), [(80, 24), (200, 60), (30, 10), (8, 3)])
def test_the_dashboard_fills_any_terminal_and_keeps_names_as_text(watched, width, height):
    info, frames = watched
    dashboard = Dashboard(replace(info, model="[red]\x1b[2J"))
    for attitude in frames["enu"]:
        dashboard.add(attitude)
    lines = drawn(dashboard, width, height)
    assert len(lines) == height and max(map(len, lines)) <= width
    if width >= 80:
        text = "\n".join(lines)
        assert "[red]\\x1b[2J" in text and f"roll {attitude.euler_deg[0]:+.1f}°" in text
        assert all(word in text for word in ("horizon", "compass", "raw", "candidate", "200.0 Hz", "lost frames 0"))
        assert re.search(rf"motion: {attitude.motion} +stays near +\d+% · travels +\d+% · learned +0%", text)


def test_at_80_by_24_the_widest_numbers_stay_apart(watched):
    info, frames = watched
    dashboard = Dashboard(info)
    wide = {"euler_deg": (-170.1, -80.2, -160.3), "cue_deg": (0, 0, 0), "tilt_sd_deg": 10.4, "heading_sd_deg": 103.9}
    dashboard.add(replace(frames["enu"][0], **wide))
    text = "\n".join(drawn(dashboard, 80, 24))
    assert re.search(r"pitch +-80\.2 +-80\.2 +10", text) and re.search(r"yaw +-160\.3 +-160\.3 +104", text)


def test_the_instruments_do_not_depend_on_the_frame(watched):
    enu, nwu = (attitudes[-1] for attitudes in watched[1].values())
    assert pilot_angles(enu) == pytest.approx(pilot_angles(nwu))
    assert pilot_angles(replace(enu, euler_deg=(10, -20, 90))) == (10, 20, 0)


def test_banking_right_raises_the_ground_on_the_right_and_climbing_lowers_it():
    banked = drawn(Horizon(30, 0), 30, 11)
    assert sum(line[-1] == "░" for line in banked) > sum(line[0] == "░" for line in banked)
    assert "".join(drawn(Horizon(0, 20), 30, 11)).count("░") < "".join(drawn(Horizon(0, 0), 30, 11)).count("░")
    names, _, pointer = drawn(Compass(90), 30, 3)
    assert names[pointer.index("▲")] == "E"


@pytest.mark.skipif(sys.platform == "win32", reason="has no pseudo-terminals")
@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_on_a_terminal_monitor_draws_the_dashboard_and_restores_the_screen(encoding):
    master, slave = os.openpty()
    with VirtualBoard(Chips(flight()), interpreter="cpython") as virtual, open(master, "rb", 0) as screen:
        words = [*HEBBFUSE, "monitor", "--port", virtual.port, "--count", "50"]
        terminal = {"TERM": "xterm", "COLUMNS": "90", "PYTHONIOENCODING": encoding}
        with subprocess.Popen(words, stdout=slave, env=os.environ | terminal) as process:
            shown = b""
            while b"\x1b[?1049l" not in shown:
                shown += screen.read(1 << 16)
            assert process.wait() == 0
    os.close(slave)
    assert re.search(rb"horizon.*lost frames", shown, re.DOTALL)


def test_board_commands_import_no_heavy_library():
    modules = "hebbfuse.board, hebbfuse.board.watching, hebbfuse.board.dashboard, hebbfuse.board.selftest"
    program = f"import sys, {modules}, hebbfuse.board.installer; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numba", "scipy", "polars", "matplotlib"} & set(loaded)
