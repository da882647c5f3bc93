import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from hebbfuse.commands.cli import main
from hebbfuse.io.tabular import write_text_table
from hebbfuse.relate import relate
from support.planted import wander

N = 800


@pytest.fixture
def channels():
    rng = np.random.default_rng(0)
    x = wander(rng, N, [0.8])
    return {"t": np.arange(N) / 10, "y": np.roll(x, 4) ** 2 + rng.normal(0, 0.1, N), "x": x, "u": wander(rng, N, [1.0])}


@pytest.fixture
def saved(tmp_path):
    def save(columns):
        write_text_table(tmp_path / "table.csv", columns)
        return str(tmp_path / "table.csv")

    return save


@pytest.mark.parametrize("step", [1, -1])
def test_json_gives_the_link_whichever_way_time_runs(channels, saved, capsys, step):
    assert main(["relate", saved({name: values[::step] for name, values in channels.items()}), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["links"] == [{"a": "x", "b": "y", "lag": 4, "strength": pytest.approx(0.9, abs=0.1)}]
    assert result["unlinked"] == ["t", "u"]


def test_a_step_only_rises(channels, saved, capsys):
    assert main(["relate", saved({"x": channels["x"], "on": 1.0 * (channels["x"] > 1)})]) == 0
    assert "on rises with x" in capsys.readouterr().out


@pytest.mark.parametrize(("scale", "status"), [(1e300, 1), (1e-300, 1), (1e60, 0), (1e-60, 0)])
def test_extreme_values_work_or_are_refused(channels, saved, scale, status):
    assert main(["relate", saved({"x": channels["x"] * scale, "y": channels["y"]})]) == status


def test_the_page_stands_alone_and_names_stay_text(channels, saved, tmp_path):
    name = r"<i>$\bad$&磁"
    report = tmp_path / "report.html"
    assert main(["relate", saved({name: channels["x"], "y": channels["y"]}), "--report", str(report)]) == 0
    page = report.read_text(encoding="utf-8")
    assert "<i>" not in page and r"y follows &lt;i&gt;$\bad$&amp;磁 by 4 samples" in page
    sources = re.findall(r'src="([^"]*)"', page)
    assert len(sources) == 2
    for source in sources:
        drawing = ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))
        assert name in drawing.itertext()


def test_a_column_that_wraps_is_taken_as_an_angle(saved):
    rng = np.random.default_rng(1)
    heading = np.cumsum(rng.normal(0, 15, N))
    columns = {"heading": heading % 360, "east": np.sin(np.radians(heading)), "flat": rng.uniform(0, 360, N)}
    network, notes = relate(saved(columns))
    assert network.relations["heading", "east"].source.period == 360
    assert len(notes) == 1


def test_a_sorted_sweep_gets_a_hint_that_works(saved, capsys):
    x = np.linspace(-1, 1, N)
    table = saved({"x": x, "y": x**2 + np.random.default_rng(2).normal(0, 0.05, N)})
    main(["relate", table])
    assert "--unordered" in capsys.readouterr().err
    main(["relate", table, "--unordered"])
    assert "y rises and falls with x" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (20, [], "at least 50"),
        (N, ["--columns", "x"], "two numeric columns"),
        (N, ["--degrees", "w"], 'titled "w"'),
        (N, ["--max-lag", "-1"], "negative"),
        (N, ["--neurons", "2"], "neurons"),
    ],
)
def test_bad_input_gets_one_clear_error(channels, saved, capsys, rows, options, message):
    assert main(["relate", saved({name: values[:rows] for name, values in channels.items()}), *options]) == 1
    assert message in capsys.readouterr().err


def test_the_report_cannot_replace_the_table(channels, saved, capsys):
    table = saved(channels)
    assert main(["relate", table, "--report", table]) == 1
    assert "also an input" in capsys.readouterr().err
