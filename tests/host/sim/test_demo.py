import pytest
from matplotlib.image import imread

from hebbfuse.model import Model
from support.boards import command


@pytest.mark.full
def test_the_demo_learns_a_much_better_model_and_leaves_a_plot(tmp_path):
    lines = command("demo", "-o", tmp_path).stdout.splitlines()
    before, after = ([float(word[:-1]) for word in line.split()[-3:]] for line in lines[1:3])
    assert after[0] < before[0] / 2 and after[2] < 3 < 30 < before[2]
    assert imread(tmp_path / "demo.png").std() > 0.05
    assert Model.load(tmp_path / "quadrotor.model").sensors
