"""Model files whose checksum is right and whose contents are not."""

import copy
import errno
import hashlib
import json
import zlib
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from hebbfuse import HebbfuseError, Model
from hebbfuse.commands.cli import main
from hebbfuse.model.file import HEADER, MAGIC, read_model
from hebbfuse.model.image import with_gains
from hebbfuse_protocol import image
from support.installs import V1

TABLES, ABOUT = read_model(V1 / "quad.model")
ABOUT["learned"]["relations"][1:] = []
ABOUT["learned"]["network"]["links"] = [{"a": "gyro x", "b": "gyro y", "lag": 2, "distance": 0.5}]
ABSENT = object()


def write(folder, tail, tables=TABLES, version=image.FORMAT_VERSION):
    body = tables.tobytes() + tail
    (folder / "m.model").write_bytes(HEADER.pack(MAGIC, version, tables.nbytes, hashlib.sha256(body).digest()) + body)
    return folder / "m.model"


def packed(about):
    return zlib.compress(json.dumps(about).encode())


def changed(path, value):
    about = owner = copy.deepcopy(ABOUT)
    for key in path[:-1]:
        owner = owner[key]
    if value is ABSENT:
        del owner[path[-1]]
    else:
        owner[path[-1]] = value
    return packed(about)


def members(value, path=()):
    """The path and value of every key, and of each list's first item."""
    keys = value if isinstance(value, dict) else range(len(value))[:1] if isinstance(value, list) else ()
    for key in keys:
        yield (*path, key), value[key]
        if key != "held_out":  # nothing reads these scores
            yield from members(value[key], (*path, key))


def test_the_unchanged_contents_load(tmp_path):
    assert "  gyro x - gyro y, 80 ms later" in Model.load(write(tmp_path, packed(ABOUT))).describe()


@pytest.mark.parametrize(
    "tail",
    [b"", b"no zlib", packed(ABOUT)[:-2], packed([]), packed({})]
    + [zlib.compress(text) for text in (b'{"quantiser": ', b"\xff\xfe\xfa", b"[" * 100_000)],
    ids=["empty", "no zlib", "cut zlib", "a list", "no keys", "cut JSON", "no text", "too deep"],
)
@pytest.mark.parametrize("words", [["inspect"], ["flash"], ["smooth", V1 / "log.csv", "-o", "out.csv"]])
def test_malformed_json_is_one_error_that_names_the_file(tmp_path, monkeypatch, capsys, words, tail):
    monkeypatch.chdir(tmp_path)
    extra = ["--port", tmp_path / "absent"] if words == ["flash"] else []
    assert main([words[0], *map(str, [write(tmp_path, tail), *words[1:], *extra])]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "m.model is damaged" in line


def test_every_missing_or_mistyped_key_is_named(tmp_path):
    for path, value in members(ABOUT):
        mistyped = 5 if isinstance(value, str) else "text"
        for wrong in (mistyped, ABSENT) if isinstance(path[-1], str) else (mistyped,):
            name = [key for key in path if isinstance(key, str)][-1]
            with pytest.raises(HebbfuseError, match=rf"damaged \(\S*{name}"):
                Model.load(write(tmp_path, changed(path, wrong)))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("quantiser", "count_si", 0), 0),
        (("quantiser", "value_si"), [1.0, 1.0]),
        (("quantiser", "more"), 1),
        (("sensors",), "\ud800"),
        (("learned", "up_axis"), "w"),
        (("learned", "calibration", "field_ut"), 10**400),
        (("learned", "calibration", "gyro", "offset", 0), float("nan")),
        (("learned", "calibration", "gyro", "matrix", 0), [0, 0, 0]),
        (("learned", "calibration", "rotor", "thrust"), [0, 0, 3]),
        (("learned", "network", "links", 0, "a"), "nobody"),
        (("learned", "network", "links", 0, "distance"), 2),
        (("learned", "replay", "t_s"), []),
    ],
    ids=lambda value: str(value[-1]) if isinstance(value, tuple) else "",
)
def test_an_impossible_value_is_refused(tmp_path, path, value):
    with pytest.raises(HebbfuseError, match="damaged"):
        Model.load(write(tmp_path, changed(path, value)))


@pytest.mark.parametrize("tables", [TABLES[:-1], TABLES[::-1], with_gains(TABLES, {image.FRAME: 7})])
def test_unsound_tables_are_refused(tmp_path, tables):
    with pytest.raises(HebbfuseError, match="damaged"):
        Model.load(write(tmp_path, packed(ABOUT), tables))


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(HebbfuseError, match=f"model format {image.FORMAT_VERSION + 1}.*upgrade hebbfuse"):
        Model.load(write(tmp_path, b"", version=image.FORMAT_VERSION + 1))


def test_a_calibration_alone_loads_and_has_no_report(tmp_path, capsys):
    replace(Model.blank(), learned={"calibration": ABOUT["learned"]["calibration"]}).save(tmp_path / "m.model")
    assert Model.load(tmp_path / "m.model").calibration.mag.axes == "-y, x, z"
    assert main(["inspect", str(tmp_path / "m.model"), "-o", str(tmp_path / "page.html")]) == 1
    assert "holds no learned" in capsys.readouterr().err


def test_a_full_disk_names_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(HebbfuseError, match=r"quad\.model: No space left"):
        Model.blank().save(tmp_path / "quad.model")
