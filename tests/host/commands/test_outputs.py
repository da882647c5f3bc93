"""No output takes the place of a log or a model."""

import shutil
from pathlib import Path

import pytest

from hebbfuse.commands.cli import main
from support.installs import V1
from support.recordings import first_page


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.model", "b.model", "model.bin"):
        shutil.copy(V1 / "quad.model", name)
    for name in ("a.csv", "b.csv", "phone/gyro.csv", "phone/raw/accel.csv", "bag/metadata.yaml", "bag/bag_0.mcap"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(V1 / "log.csv", name)
    for name in ("flight1", "flight2"):
        shutil.copy(V1 / "log.csv", name)
    Path("0001.hfr").write_bytes(first_page())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("learn a.csv -o 0001.hfr", "looks like a log"),
        ("learn a.csv -o b.csv", "looks like a log"),
        ("learn flight2 -o flight1", "looks like a log"),
        ("learn a.csv -o new.hfm --report 0001.hfr", "looks like a log"),
        ("learn a.csv -o new.hfm --report model.bin", "looks like a model"),
        ("inspect a.model --report b.model", "looks like a model"),
        ("relate a.csv --report b.csv", "looks like a log"),
        ("convert a.csv -o 0001.hfr", "cannot be written as .hfr"),
        ("record -o 0001.hfr --overwrite", "cannot be written as .hfr"),
        ("replay a.model a.csv -o b.model", "cannot be written as .model"),
        ("replay a.model a.csv -o b.csv", "a board's recording"),
        ("replay a.model phone -o phone/gyro.csv", "also an input"),
        ("convert phone -o phone/raw/accel.csv", "also an input"),
        ("smooth bag -o bag/bag_0.mcap", "also an input"),
    ],
)
def test_an_output_that_would_replace_one_is_refused(command, cause, capsys):
    output = Path(command.removesuffix(" --overwrite").split()[-1])
    before = output.read_bytes()
    assert main(command.split()) == 1
    assert cause in capsys.readouterr().err and output.read_bytes() == before


def test_an_earlier_attitude_in_a_logs_folder_is_replaced():
    shutil.rmtree("phone/raw")
    for frame in ("ned", "enu"):
        assert main(["replay", "a.model", "phone", "-o", "phone/attitude.csv", "--frame", frame]) == 0
        assert Path("phone/attitude.csv").read_text().endswith(f",{frame}\n")
