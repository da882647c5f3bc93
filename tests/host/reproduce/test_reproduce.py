import re

import pytest
from matplotlib.image import imread

from hebbfuse.commands.cli import main
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.reproduce import reproduce


def numbers(line):
    return [float(number) for number in re.findall(r"\d+\.?\d*(?:e-\d+)?", line)]


def test_power_law(tmp_path):
    dense, sparse, error = map(numbers, reproduce("power-law", tmp_path / "new"))
    assert dense[0] > 3 * sparse[0] and dense[2] < sparse[2] / 3
    assert error[1] < 0.5
    assert imread(tmp_path / "new" / "axenie-2-power-law.png").std() > 0


@pytest.mark.full
def test_ring(tmp_path):
    links, errors, fault = map(numbers, reproduce("ring", tmp_path))
    assert len(links) == 3
    assert errors[2] < 0.7 * errors[1]
    assert fault[1] >= 98


def test_updates_from_the_command_line(tmp_path, capsys):
    assert main(["reproduce", "updates", "-o", str(tmp_path)]) == 0
    assert "2b causal update: 2.00 ± 0.45 (weight 0.25), 6.30 ± 0.39 (weight 0.50)" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["suenderhauf-2-updates.png"]


def test_kidnap(tmp_path):
    calm, recovery, _ = map(numbers, reproduce("kidnap", tmp_path))
    assert calm[-1] < 1e-12
    assert recovery[2] < recovery[4] / 2


def test_bad_folders_are_named(tmp_path):
    (tmp_path / "file").touch()
    for arguments, message in (
        (("flight", tmp_path), "--data"),
        (("ring", tmp_path / "file"), "is a file"),
        (("ring", tmp_path, tmp_path / "absent"), "not a folder"),
        (("other", tmp_path), "no experiment"),
    ):
        with pytest.raises(HebbfuseError, match=message):
            reproduce(*arguments)


@pytest.mark.full
def test_flight(shared, tmp_path):
    lines = reproduce("flight", tmp_path, shared / "data")
    totals = {line[:33].strip(): numbers(line)[-1] for line in lines}
    assert "∫Gx with Ay/Az" in lines[1] and "∫Gy with Ax/Az" in lines[1]
    assert totals["hebbfuse"] < totals["EKF of the ahrs library"] < totals["recipe, fused"]
    assert totals["EKF of the ahrs library"] < 15  # a mistake in its frames would flatter us
    assert len(list(tmp_path.glob("*.png"))) == 4
