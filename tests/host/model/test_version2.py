"""What the step from format 1 to format 2 keeps, converts and leaves out."""

import json
import zlib

import numpy as np
import pytest

from hebbfuse import Model, read_log
from hebbfuse.model import migration, version2_blank
from hebbfuse.model.file import HEADER
from hebbfuse.model.image import read_table
from hebbfuse.model.quantiser import Quantiser
from hebbfuse.model.schema import check_about
from hebbfuse_protocol import layout, record
from support.installs import V1

THRUST_AXIS, BIAS_START = 7, 56
ROLL, PITCH, HEADING, OFFSET, DRAG, FLYING, TILT_TRUST, GYRO_TRUST, CURVE = 0, 1, 2, 3, 12, 15, 16, 17, 20


@pytest.fixture
def old():
    """The stored model's image, a view of its tables, and its JSON."""
    words, compressed = migration.split_image((V1 / "quad.model").read_bytes()[HEADER.size :])
    return words, words[80:].reshape(23, 22), json.loads(zlib.decompress(compressed))


def tables_of(words):
    return words[layout.TABLES :].reshape(layout.SOCKETS, -1)


def test_the_gains_are_the_blank_models_but_for_a_learned_bias(old):
    """If this fails before format 2 is released, run tools/print_blank_words.py."""
    words, _, about = old
    blank = Model.blank().image
    learned = migration.current_tables(words, about)[0]
    assert learned[layout.BIAS_START] ** 0.5 / layout.BIAS_SPREAD == pytest.approx(0.006)
    words[BIAS_START] = round((0.02 * 2**19) ** 2)
    words[80:].reshape(23, 22)[DRAG : FLYING + 1] = 0
    new = migration.current_tables(words, {})[0]
    assert np.array_equal(new[layout.VEHICLE : layout.TABLES], blank[layout.VEHICLE : layout.TABLES])
    assert not new[layout.HAS_VELOCITY] and not tables_of(new)[layout.VELOCITY :][:3].any()
    assert [getattr(layout, name) for name in version2_blank.GAINS] == list(range(layout.GAINS, layout.TABLES))


def test_sensor_tables_move_to_their_sockets_and_the_field_comes_from_the_calibration(old):
    words, tables, about = old
    tables[HEADING], tables[9:12], tables[CURVE:] = tables[OFFSET] + 1, tables[6:9] + 2, tables[6:9] + 3
    new, _ = migration.current_tables(words, about)
    assert np.array_equal(new[layout.GYRO_TRIAD : layout.VEHICLE], words[8:56])
    assert np.array_equal(tables_of(new)[layout.HEADING], tables[HEADING])
    for was, now in (
        (3, layout.COMPASS_OFFSET),
        (6, layout.GYRO_THERMAL),
        (9, layout.ACCEL_THERMAL),
        (20, layout.GYRO_CURVE),
    ):
        assert np.array_equal(tables_of(new)[now : now + 3], tables[was : was + 3])
    field_ut = Model.load(V1 / "quad.model").calibration.field_enu_ut[1:]
    assert new[layout.HOME_FIELD :][:2] / layout.STRENGTH_UNIT == pytest.approx(field_ut, abs=0.02)


def test_roll_and_pitch_tables_are_left_out_with_a_finding(old):
    words, tables, about = old
    assert not any("roll and pitch" in text for text in migration.current_tables(words, about)[1]["findings"])
    tables[ROLL] = tables[PITCH] = tables[OFFSET]
    about["findings"].append("the roll cue is corrected by up to 3.0°")
    about["learned"]["relations"][0]["socket"] = ROLL
    new, about = migration.current_tables(words, about)
    check_about(about)
    assert not tables_of(new)[[layout.ROLL, layout.PITCH]].any()
    assert ["without its roll and pitch" in text for text in about["findings"] if "roll" in text] == [True]
    first, *others = about["learned"]["relations"]
    assert (first["kept"], first["use"]) == (False, "not used")
    sockets = {one["output"].partition(" (")[0]: one["socket"] for one in others}
    assert sockets["compass offset y"] == layout.COMPASS_OFFSET + 1 and sockets["gyro error"] == layout.GYRO_TRUST
    assert sockets["speed y beyond linear drag"] == layout.VELOCITY + 1 and "in flight" not in sockets


@pytest.mark.parametrize("factor", [1, 2])
def test_trust_keeps_its_ratio_to_the_blank_table(old, factor):
    words, tables, _ = old
    blanks = {16: (10, 4096, 3072, 3072), 17: (8, 4096, 22, 3932), 18: (8, 4096, 1075, 2714), 19: (11, 8192, 328, 328)}
    for socket, (source, high, first, last) in blanks.items():
        spreads = factor * (first + (last - first) * np.r_[0, 0:17] // 16)
        tables[socket] = np.r_[source, 0, high, (2**28 - 1) // high, spreads]
    images = migration.current_tables(words, {})[0], Model.blank().image
    for socket in layout.NEAR_TRUST, layout.GYRO_TRUST, layout.MAG_TRUST, layout.FIELD_TRUST:
        new, blank = (read_table(image, socket) for image in images)
        assert (new.source, new.fallback[1]) == (blank.source, factor * blank.fallback[1])
        assert new.spread == pytest.approx(factor * blank.decode(new.inputs)[1], abs=factor)


@pytest.mark.parametrize("thrust", range(3))
def test_drag_becomes_velocity_along_right_handed_axes(old, thrust):
    words, tables, _ = old
    across = [axis for axis in range(3) if axis != thrust]
    drag, words[THRUST_AXIS] = tables[DRAG : DRAG + 2].copy(), thrust
    drag[:, layout.SOURCE] = np.add(5, across)
    tables[DRAG : DRAG + 3] = 0
    tables[np.add(DRAG, across)] = drag
    new = migration.current_tables(words, {})[0]
    axes = new[layout.AXES :][:9].reshape(3, 3) / 2**14
    assert new[layout.HAS_VELOCITY] and np.linalg.det(axes) == 1 and axes[2, thrust] == 1
    for index, axis in enumerate(axes.argmax(axis=1)):
        table, was = read_table(new, layout.VELOCITY + index), tables[DRAG + axis]
        assert table.source == layout.FORCE_CHANNEL + index and tables_of(new)[layout.VELOCITY + index, layout.SCALE]
        mean, spread = (0, 1.5) if axis == thrust else ((was[5:] >> 16) / 1024, (was[5:] & 32767) / 1024)
        assert table.mean / layout.VELOCITY_UNIT == pytest.approx(mean, abs=0.003)
        assert table.spread / layout.VELOCITY_UNIT == pytest.approx(spread, abs=0.003)


@pytest.mark.parametrize("column", ["speed", "wheel_speed", "gps_speed_kmh", "tas", "motor_speed"])
def test_a_throttle_that_was_a_speed_column_gives_the_same_counts(old, column, tmp_path):
    words, _, about = old
    about["quantiser"]["throttle"] = {"columns": [column], "gain": 100.0}
    quantiser = Quantiser.from_dict(migration.current_tables(words, about)[1]["quantiser"])
    rows = [f"{row / 100},0,0,0,0,0,9.8,{row}" for row in range(50)]
    (tmp_path / "log.csv").write_text("\n".join([f"t,gx,gy,gz,ax,ay,az,{column}", *rows]))
    records = quantiser.records(read_log(tmp_path / "log.csv"))
    assert np.array_equal(records[:, record.THROTTLE], 100 * np.arange(50))
    assert (records[:, record.SPEED] == record.ABSENT).all()
