"""A first run says what it is waiting for, and a later one says nothing."""

import time

import numba

from hebbfuse.commands import startup
from hebbfuse.core import compiling, waiting  # noqa: F401 (loading it makes numba tell)
from hebbfuse.toolchain import cache


def test_a_build_shows_progress_only_when_it_is_made(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(startup, "FIRST_NOTE_S", 0)
    said = []
    for _ in range(2):
        with startup.showing_progress():
            assert cache.cached("settings", [], lambda: time.sleep(0.2) or b"code") == b"code"
        said.append(capsys.readouterr().err)
    assert said[0].startswith("compiling the firmware") and not said[1]


def test_short_compilations_add_up(monkeypatch, capsys):
    monkeypatch.setattr(startup, "FIRST_NOTE_S", 0.1)
    with startup.showing_progress():
        for _ in range(12):
            with waiting.compiling("the whole"), waiting.compiling("a part"):
                time.sleep(0.02)
    assert capsys.readouterr().err.startswith("compiling the whole")


def test_numba_tells_of_its_compiling(monkeypatch):
    told, quiet = [], waiting.compiling
    monkeypatch.setattr(waiting, "compiling", lambda what: told.append(what) or quiet(what))
    assert numba.njit(lambda x: x + 1)(1) == 2
    assert "numerical routines" in told
