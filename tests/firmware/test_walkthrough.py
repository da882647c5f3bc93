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
    def run(line):
        program, name, *rest = shlex.split(line, comments=True)
        if program == "mpremote":
            pico.counts()
            subprocess.run([sys.executable, "-m", program, "connect", pico.port, name, *rest], check=True)
            wait_for_restart()
        else:
            port = [] if name == "learn" else ["--port", pico.port]
            assert not main([name, *rest, *port]), capsys.readouterr().err
        said[name] = capsys.readouterr().out

    def wait_for_restart():
        while not pico.counts().restarts:
            time.sleep(0.05)
        with pico.connect():
            pico.watch(1.5)

    def fly():
        pico.power_cycle()
        pico.watch(FLIGHT_S)
        pico.power_cycle(at_write=1)
        wait_for_restart()

    monkeypatch.chdir(tmp_path)
    (program,) = blocks("python")
    Path("main.py").write_text(program)
    said, flight = {}, simulate(flaws=BADLY_BUILT, seconds=FLIGHT_S + 5, tumble_s=20, rate_hz=FLIGHT_RATE_HZ)
    with EmulatedPico(Chips(flight), tmp_path / "files", bare=True) as pico:
        for line in "".join(blocks("sh")).splitlines():
            run(line)
            if "--at-power-up" in line:
                fly()
    assert list(said) == ["install", "record", "pull", "learn", "flash", "monitor", "cp", "info"]
    t_s = read_log("flight.csv").t_s
    assert t_s[-1] - t_s[0] > FLIGHT_S - 4
    assert said["learn"].startswith("Verdict: ") and Model.load("vehicle.hfm").verdict.grade == "good"
    assert Path("report.html").exists() and "vehicle.hfm" in said["info"] and "200" in said["info"]
    assert (tmp_path / "files/main.py").read_text() == program
