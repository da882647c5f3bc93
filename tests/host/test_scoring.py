import json

import numpy as np
import pytest

from hebbfuse.commands.cli import main
from hebbfuse.core import frames, rotations
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.tabular import write_text_table
from hebbfuse.scoring import evaluate

T_S = np.arange(0, 10, 0.01)


def motion(t_s):
    return rotations.from_rotvec(np.column_stack([np.sin(t_s), 0.3 * t_s, np.cos(0.7 * t_s)]))


def turned(quaternions, rotvec_deg):
    return rotations.multiply(rotations.from_rotvec(np.radians(rotvec_deg)), quaternions)


@pytest.fixture
def save(tmp_path):
    def save(name, quaternions, prefix="q", **columns):
        write_text_table(tmp_path / name, columns | {prefix + axis: quaternions[:, i] for i, axis in enumerate("wxyz")})
        return str(tmp_path / name)

    return save


def test_frames_scored_rows_and_missing_truth(save, capsys):
    truth = motion(T_S)
    ned = frames.from_enu(turned(truth, np.where(T_S[:, None] < 5, (0, 0, 90), (0, 0, 2))), "ned")
    truth[-100:] = np.nan
    attitude = save("a.csv", ned, t=T_S, frame=np.full(len(T_S), "ned"))
    assert main(["evaluate", attitude, save("r.csv", truth, "ref_q", t=T_S, scored=(T_S >= 5) * 1), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["total_deg"], found["rows"]) == (pytest.approx(2, abs=1e-3), 400)


def test_other_times_units_and_clocks_are_lined_up(save):
    slow_s, remarks = np.arange(0.003, 12, 0.13), []
    attitude = save("a.csv", motion(T_S), t=T_S)
    reference = save("r.csv", motion(slow_s), time=(slow_s + 4) * 1000)
    found = evaluate(attitude, reference, shift_s=-4, remark=remarks.append)
    assert found.total_deg < 0.01 and found.rows == 77 and "left out 16" in remarks[0]


def test_nothing_is_made_up_across_a_gap(save):
    kept = (T_S < 3) | (T_S > 7)
    found = evaluate(save("a.csv", motion(T_S[kept]), t=T_S[kept]), save("r.csv", motion(T_S), t=T_S))
    assert found.total_deg < 0.001 and found.rows == kept.sum()


def test_an_unstated_ned_frame_is_pointed_out(save):
    attitude, remarks = save("a.csv", motion(T_S)), []
    reference = save("r.csv", frames.from_enu(motion(T_S), "ned"))
    evaluate(attitude, reference, remark=remarks.append)
    assert "--reference-frame" in remarks[0]
    assert evaluate(attitude, reference, reference_frame="ned").total_deg < 0.001


@pytest.mark.parametrize(
    ("quaternions", "columns", "cause"),
    [
        (motion(T_S), {"t": T_S + 100}, "share no time"),
        (motion(T_S)[:50], {}, "column of times"),
        (motion(T_S) * 9, {"t": T_S}, "unit quaternions"),
        (motion(T_S), {"t": T_S, "scored": 0 * T_S}, "no scored row"),
        (motion(T_S), {"prefix": "p"}, "qw"),
    ],
)
def test_files_that_cannot_be_compared_are_refused(save, quaternions, columns, cause):
    with pytest.raises(HebbfuseError, match=cause):
        evaluate(save("a.csv", motion(T_S), t=T_S), save("r.csv", quaternions, **columns))


@pytest.mark.parametrize("column", ["t", "qw", "qz"])
@pytest.mark.parametrize("order", [1, -1])
def test_an_empty_column_is_named(save, tmp_path, column, order):
    columns = {"t": T_S} | dict(zip(("qw", "qx", "qy", "qz"), motion(T_S).T, strict=True))
    write_text_table(tmp_path / "empty.csv", columns | {column: np.nan * T_S})
    with pytest.raises(HebbfuseError, match=f'empty.csv: column "{column}" is empty'):
        evaluate(*[tmp_path / "empty.csv", save("r.csv", motion(T_S), t=T_S)][::order])


@pytest.mark.parametrize("stuck", [0 * T_S, T_S + np.inf, np.where(T_S[5] == T_S, T_S, np.nan)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_clock_that_stands_still_is_named(save, stuck, order):
    with pytest.raises(HebbfuseError, match=r'stuck\.csv: the time in column "t" never changes'):
        evaluate(*[save("stuck.csv", motion(T_S), t=stuck), save("r.csv", motion(T_S), t=T_S)][::order])


@pytest.mark.parametrize("fill", [0.0, np.nan])
def test_an_unfilled_clock_gives_way_to_another(save, fill):
    attitude = save("a.csv", motion(T_S), time=np.full(len(T_S), fill), t=T_S)
    assert evaluate(attitude, save("r.csv", motion(T_S), t=T_S)).rows == len(T_S)


def test_an_attitude_of_zeros_is_not_blamed_on_the_clocks(save):
    with pytest.raises(HebbfuseError, match="has no row with a quaternion"):
        evaluate(save("a.csv", 0 * motion(T_S), t=T_S), save("r.csv", motion(T_S), t=T_S))


def test_files_of_many_pieces_are_lined_up(save):
    t_s = np.arange(20_000) / 1000
    reference = save("r.csv", turned(motion(t_s[::-1] + 4e-4), (2, 0, 0)), t=t_s[::-1] + 4e-4)
    found = evaluate(save("a.csv", motion(t_s), t=t_s, other=t_s), reference)
    assert (found.total_deg, found.rows) == (pytest.approx(2, abs=1e-4), 19_999)
