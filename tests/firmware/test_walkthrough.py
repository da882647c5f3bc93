"""The manual's walk-through, command by command, on the emulated Pico."""

import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from hebbfuse import Model, read_log
from hebbfuse.commands.cli import main
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse.sim.pico.board import EmulatedPico
from hebbfuse.sim.scene import FLIGHT_RATE_HZ, Chips

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("pico_port", "patience")]
PAGE = (Path(__file__).parents[2] / "docs/walkthrough.md").read_text("utf-8")
FLIGHT_S = 40


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_a_bare_pico_ends_up_running_the_control_loop_on_a_model_from_its_own_recording(tmp_path, monkeypatch, capsys):
    def powered():
        """The same board each time, with its flight from the start."""
        return EmulatedPico(Chips(flight), tmp_path / "files", bare=True)

    def run(pico, lines):
        for line in lines.splitlines():
            program, name, *rest = shlex.split(line, comments=True)
            if program == "mpremote":
                pico.counts()
                subprocess.run([sys.executable, "-m", program, "connect", pico.port, name, *rest], check=True)
                while not pico.counts().restarts:
                    time.sleep(0.05)
                pico.watch(2)
            else:
                port = [] if name == "learn" else ["--port", pico.port]
                assert not main([name, *rest, *port]), capsys.readouterr().err
            said[name] = capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    (program,) = blocks("python")
    Path("main.py").write_text(program)
    said, flight = {}, simulate(flaws=BADLY_BUILT, seconds=FLIGHT_S + 5, tumble_s=20, rate_hz=FLIGHT_RATE_HZ)
    before, arming, after = "".join(blocks("sh")).partition("--at-power-up\n")
    with powered() as pico:
        run(pico, before + arming)
    with powered() as pico:
        pico.watch(FLIGHT_S)
    with powered() as pico:
        pico.watch(2)
        run(pico, after)
    assert list(said) == ["install", "record", "pull", "learn", "flash", "monitor", "cp", "info"]
    t_s = read_log("flight.csv").t_s
    assert t_s[-1] - t_s[0] > FLIGHT_S - 4
    assert said["learn"].startswith("Verdict: ")
    assert Model.load("vehicle.hfm").calibration.mag.axes == "-y, x, z"  # as the simulated compass is mounted
    assert Path("report.html").exists() and "vehicle.hfm" in said["info"] and "200" in said["info"]
    assert (tmp_path / "files/main.py").read_text() == program
