"""Slips at the command line lose nothing and get a message that names them."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hebbfuse import Model, read_log, simulate, write_log
from hebbfuse.commands.cli import COMMANDS, main
from hebbfuse.sim.chips.bench import COMPASSES, IMUS
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from support.recordings import packed


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.csv", "b.csv")):
        write_log(simulate("tumble", seconds=15, rate_hz=50, seed=seed).log, name)
    Model.blank().save("blank.hfm")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn -o a.csv b.csv", "would be lost"),
        ("learn -o new.hfm --report a.csv b.csv", "would be lost"),
        ("learn a.csv -o new --report new", "different names"),
        ("replay a.csv blank.hfm -o out.csv", "give the log after it"),
        ("convert blank.hfm -o out.csv", "it is a model"),
    ],
)
def test_slips(command, message, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["0001.hfr", "capture.txt"])
def test_a_log_that_starts_with_the_programs_name_is_no_model(name, capsys):
    Path("0001.hfr").write_bytes(packed(Model.blank().quantiser.records(read_log("a.csv")).tolist()))
    Path("capture.txt").write_bytes(b"hebbfuse test flight\n" + Path("a.csv").read_bytes())
    assert main(["inspect", name]) == 0 and "gyro" in capsys.readouterr().out
    assert main(["replay", "blank.hfm", name, "-o", "out.csv"]) == 0
    assert main(["replay", name, "a.csv", "-o", "out.csv"]) == 1
    assert f"{name} is not a hebbfuse model" in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_keeps_the_capitals_of_names(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert COMMANDS[command][1:] + "." in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(("option", "names"), [("imu_chip", IMUS), ("compass_chip", COMPASSES)])
def test_sim_takes_every_chip_in_any_case(option, names, monkeypatch):
    chosen = []
    monkeypatch.setattr("hebbfuse.commands.sim.run", lambda args: chosen.append(getattr(args, option)))
    for name in [*names, "none"]:
        for typed in (name, name.lower(), name.upper()):
            assert main(["sim", "--" + option.replace("_", "-"), typed]) == 0 and chosen.pop() == name


def test_a_read_only_output_is_left_alone(monkeypatch, capsys):
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "b.csv")  # root may write anything
    assert main(["convert", "a.csv", "-o", "b.csv"]) == 1
    assert "b.csv is read-only" in capsys.readouterr().err


def test_options_may_come_between_the_files():
    assert main(["learn", "a.csv", "-o", "new.hfm", "b.csv"]) == 0
    assert main(["smooth", "new.hfm", "--frame", "ned", "a.csv", "-o", "out.csv"]) == 0
    assert Path("out.csv").read_text().endswith(",ned\n")


@pytest.mark.parametrize("encoding", ["gbk", "cp932", "cp1251", "ascii"])
def test_findings_print_in_an_encoding_that_lacks_their_signs(encoding, monkeypatch):
    write_log(simulate("tumble", BADLY_BUILT, seconds=30, rate_hz=50).log, "a.csv")
    output = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output, encoding))
    assert main(["learn", "a.csv", "-o", "new.hfm"]) == 0
    assert "m/s?" in output.getvalue().decode(encoding)


def test_slam_says_why_it_is_unavailable_where_gtsam_has_no_wheel():
    program = (
        "import sys; from hebbfuse.commands import cli, slam; sys.version_info = (3, 15); sys.modules['gtsam'] = None;"
        "sys.exit(cli.main('slam --odometry a.csv --matches b.csv -o path.csv'.split()))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("hebbfuse: error: SLAM needs gtsam, which is not published for")
