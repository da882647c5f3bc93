"""The page in a real browser."""

import json
import re
import shutil
import signal
import subprocess
import sys
import tracemalloc
from array import array
from contextlib import chdir, contextmanager
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from hebbfuse import SI, Log, Model, replay, simulate, write_log
from hebbfuse.board.flags import FAULTS, HARMLESS
from hebbfuse.core import rotations
from hebbfuse.model.image import with_gains
from hebbfuse.model.quantiser import Channel, Quantiser
from hebbfuse.sim.flight_motion import Motion
from hebbfuse.sim.scene import Chips, Playback
from hebbfuse.sim.virtual import VirtualBoard
from hebbfuse.web.live import LiveBoard
from hebbfuse.web.server import serve
from hebbfuse.web.tables import SOCKETS
from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.kernel import state as at
from hebbfuse_protocol import layout
from hebbfuse_protocol.image import sensors_id
from support.boards import SENSORS, connected, flight, model, running
from support.motions import attitude_of
from support.pages import full_log, full_model, kernel_state, replayed

pytestmark = pytest.mark.full
expect.set_options(timeout=20_000)
MARKUP = "<img src=x onerror=alert(1)></script>"
# From the gyro's axes to the vehicle's forward, left and up.
Z_UP, Z_DOWN, NOSE_Y = [1, 0, 0, 0], [0, 1, 0, 0], rotations.from_rotvec([0, 0, -np.pi / 2])


@pytest.fixture(scope="module")
def browser(missing):
    path = shutil.which("chromium") or missing("needs Chromium; on Debian, run `apt install chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A tab in which no script fails, and nothing breaks the policy."""
    context, complaints = browser.new_context(), []
    context.on("weberror", lambda error: complaints.append(error.error))
    context.on("console", lambda line: "Failed to load resource" in line.text or complaints.append(line.text))
    yield context.new_page()
    context.close()
    assert not complaints


@contextmanager
def shown(page, source):
    with serve(source) as url:
        page.goto(url)
        expect(page.locator("#time")).to_contain_text("t = ")
        yield


def pause_at(page, row, t_s):
    page.evaluate("() => play.textContent === 'Pause' && play.click()")
    page.fill("#seek", str(row))
    expect(page.locator("#time")).to_have_text(f"t = {t_s:.2f} s")


def centres(page, selector):
    """In the drawing's own units, with y upward."""
    middle = "(box) => [box.x + box.width / 2, -box.y - box.height / 2]"
    script = f"(selector) => [...document.querySelectorAll(selector)].map((one) => one.getBBox()).map({middle})"
    return np.array(sorted(page.evaluate(script, selector)))


def rotors(page):
    """The two in front and the two behind, each pair from left to right on the screen."""
    return np.r_[centres(page, ".rotor.front"), centres(page, ".rotor.hull")]


def number(text):
    return float(re.search(r"-?[\d.]+", text.replace("−", "-"))[0])


def angles_deg(page):
    return [number(text) for text in page.locator(".trace .value").all_text_contents()]


def pose(bank_deg, climb_deg, heading_deg):
    """As a pilot gives it: bank to the right, climb, and heading from north."""
    return attitude_of(*np.radians([[bank_deg], [-climb_deg], [90 - heading_deg]]))[0]


def resting(attitude, mounting=Z_UP):
    noise = np.random.default_rng(0).normal(size=(3, 200, 3))
    force, field = rotations.unrotate(rotations.multiply(attitude, mounting), [[0, 0, 9.81], [0, 20, -44]])
    return Log(np.arange(200) / 100, 0.002 * noise[0], force + 0.02 * noise[1], field + 0.2 * noise[2], units=SI)


@contextmanager
def posed(page, log, frame="enu", up="z", **options):
    with (
        replayed(replace(Model.blank(), learned={"up_axis": up}), [log], frame, **options) as source,
        shown(page, source),
    ):
        pause_at(page, 99, 1.98)
        yield


def test_the_vehicle_heads_banks_and_climbs_as_seen_from_the_south(page):
    with posed(page, resting(pose(0, 0, 0))):
        level = rotors(page)
        assert level[:2, 1].min() > level[2:, 1].max() and level[0, 1] == pytest.approx(level[1, 1], abs=2)
        assert level[:, 1].mean() > centres(page, ".face")[:, 1].mean()  # it is upright
        points = {each.text_content(): each.bounding_box() for each in page.locator(".point").all()}
        assert points["E 0°"]["x"] > points["W 180°"]["x"] and points["N 90°"]["y"] < points["S −90°"]["y"]
    with posed(page, resting(pose(30, 0, 0))):
        assert (rotors(page)[[0, 2], 1] > rotors(page)[[1, 3], 1] + 40).all()
    with posed(page, resting(pose(0, 30, 90))):
        assert (rotors(page)[:2].mean(axis=0) - rotors(page)[2:].mean(axis=0) > [80, 40]).all()
        assert centres(page, ".bearing")[0, 0] > 100
        page.click("#behind")
        assert centres(page, ".bearing")[0, 0] == pytest.approx(0, abs=3)


def test_one_pose_looks_the_same_in_every_frame_aligned_or_not(page, tmp_path):
    attitude = pose(25, 15, 50)
    expected_deg = {"ned": [25, 15, 50], "enu": [25, -15, 40], "nwu": [25, -15, -50]}
    with posed(page, resting(attitude)):
        drawn = rotors(page)
    for frame, euler_deg in expected_deg.items():
        for mounting, options in ((Z_UP, {}), (Z_DOWN, {"up": "-z"}), (NOSE_Y, {"nose": "y"})):
            with posed(page, resting(attitude, mounting), frame, **options):
                assert rotors(page) == pytest.approx(drawn, abs=3), (frame, options)
                if "nose" in options or (frame == "ned") == (mounting is Z_DOWN):
                    assert angles_deg(page) == pytest.approx(euler_deg, abs=1)

    estimator = Estimator(array("i", model(1).image))  # in NED
    estimator.align("y", "z")
    with chdir(tmp_path):
        estimator.save()
    t_s = np.arange(1000) / 200
    still = Motion(t_s, np.tile(rotations.multiply(attitude, NOSE_Y), (1000, 1)), np.zeros((1000, 3)), 0 * t_s)
    with connected(Chips(simulate(still), lockstep=True), tmp_path) as (_, board):
        board.flash(model(1, SENSORS))
        for frame, euler_deg in expected_deg.items():
            live = LiveBoard(board, board.info(), frame=frame)
            live.add(list(islice(board.telemetry(2, frame), 4))[-1])
            with shown(page, live):
                assert rotors(page) == pytest.approx(drawn, abs=4), frame
                assert angles_deg(page) == pytest.approx(euler_deg, abs=2)


def test_the_dots_values_and_bands_are_the_kernels(page):
    tables, log = full_model(), full_log()
    with replayed(tables, [log]) as source, shown(page, source):
        pause_at(page, 420, 8.4)
        state, _ = kernel_state(tables, log, 8.4)
        for card, (socket, about) in zip(page.locator(".table").all(), SOCKETS.items(), strict=True):
            if socket < layout.FIELD_TRUST:
                decoded = state[(at.DECODED if about.mean else at.SPREAD) + socket]
                assert number(card.locator(".value").text_content()) * about.counts == pytest.approx(decoded, abs=4)
            if socket == layout.VELOCITY:
                assert card.locator(".dot").is_hidden() and card.locator(".input").text_content() == "unknown"
            elif socket < layout.GYRO_CURVE:
                source_word, low, high = tables.image[layout.TABLES + socket * layout.TABLE_WORDS :][:3]
                share = (state[at.CHANNEL + source_word] - low) / (high - low)
                x, y = path_points(card.locator(".curve")).T
                dot = [float(card.locator(".dot").get_attribute(name)) for name in ("cx", "cy")]
                assert dot == pytest.approx([np.interp(share, [0, 1], x[[0, -1]]), np.interp(dot[0], x, y)], abs=0.2)
                assert card.locator(".beyond").count() == (not 0 <= share <= 1)
        assert page.locator(".beyond").count() and FAULTS["no_speed"] in page.text_content("#flags .fault")
        row = source.rows(420)["rows"][0]
        assert page.locator(".leads .name").all_text_contents() == [row["motion"]]
        attitude = replay(tables, log.rows(slice(1681)))
        pitch, band = (path_points(page.locator(f".trace.pitch .{part}"))[:, 1] for part in ("curve", "band"))
        pixels_a_deg = np.ptp(pitch) / np.ptp(attitude.euler_deg[::4, 1])
        assert (pitch[-1] - band[len(pitch) - 1]) / pixels_a_deg == pytest.approx(attitude.tilt_sd_deg[-1], abs=0.25)


def path_points(locator):
    return np.array(re.findall(r"-?[\d.]+", locator.get_attribute("d")), float).reshape(-1, 2)


@pytest.mark.parametrize(("turn_deg", "runs"), [(100, 1), (800, 4)])
def test_yaw_passes_180_degrees_without_a_jump(page, turn_deg, runs):
    t_s = np.arange(1000) / 100
    yaw = np.radians(130 + turn_deg * np.clip((t_s - 2) / 8, 0, 1) ** 2)
    log = simulate(Motion(t_s, attitude_of(0 * t_s, 0 * t_s, yaw), np.zeros((1000, 3)), 0 * t_s)).log
    with replayed(Model.blank(), [log]) as source, shown(page, source):
        pause_at(page, 499, 9.98)
        curve = page.locator(".trace.yaw .curve")
        steps = np.diff(path_points(curve)[10:, 1])
        assert curve.get_attribute("d").count("M") == runs
        assert (np.abs(steps) > 5).sum() == runs - 1
        assert all(abs(number(text)) <= 180 for text in page.locator(".trace.yaw text").all_text_contents())


def test_an_hour_at_1_khz_takes_little_memory_and_plays_from_anywhere(page):
    minute = simulate("still", seconds=60, rate_hz=1000).log
    tracemalloc.start()
    with replayed(Model.blank(), (replace(minute, t_s=minute.t_s + 60 * n) for n in range(60))) as source:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < 20e6
        with shown(page, source):
            pause_at(page, 177_000, 3540)
            expect(page.locator("#clock")).to_have_text("59:00.0 / 60:00.0")
            page.wait_for_timeout(300)
            assert page.text_content("#time") == "t = 3540.00 s" and page.text_content("#status") == "Paused"
            page.select_option("#speed", "16")
            page.click("#play")
            expect(page.locator("#status")).to_have_text("Ended")  # which would take a minute at 1×
            page.select_option("#speed", "1")
            page.click("#play")
            expect(page.locator("#clock")).to_have_text(re.compile("^0:"))
        expect(page.locator("#trouble")).to_contain_text("has stopped")


@pytest.mark.parametrize(("width", "scheme"), [(340, "dark"), (800, "light"), (1400, "dark")])
def test_it_fits_any_screen_and_keeps_the_boards_text_as_text(page, width, scheme):
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme=scheme)
    named = replace(full_model(), quantiser=Quantiser(throttle=Channel((MARKUP,))))
    with connected(Playback(flight().log)) as (_, board):
        board.flash(named, MARKUP)
        info = replace(board.info(), sensors=MARKUP * 5, notes=(MARKUP + "\x1b",))
        live = LiveBoard(board, info)
        live.add(next(board.telemetry()))
    live.on_loss(OSError(MARKUP))
    with shown(page, live):
        for place in ("#title", "#source", "#details", "#tables", "#trouble"):
            assert MARKUP in page.text_content(place)
        assert not page.locator("img").count() and "\\x1b" in page.text_content("#details")
        assert page.evaluate("() => document.documentElement.scrollWidth") <= width
        assert (number(page.evaluate("() => getComputedStyle(document.body).color")) > 128) == (scheme == "dark")


def test_a_silent_imu_looks_stale_and_is_then_named(page):
    with connected(Chips(flight())) as (_, board):
        live = LiveBoard(board, board.info())
        attitude = list(islice(board.telemetry(), 70))[-1]
        live.add(attitude)
        with shown(page, live):
            expect(page.locator("#status")).to_have_text("Stale")
            assert live.about()["patience_s"] < 0.5 and "No attitude" in page.text_content("#trouble")
            assert page.locator(".dot").first.is_hidden()
            assert page.evaluate("() => getComputedStyle(document.querySelector('main')).filter") == "grayscale(1)"
            live.on_return(replace(board.info(), flags=("no_imu",)))
            expect(page.locator("#trouble")).to_have_text(FAULTS["no_imu"])


@pytest.mark.skipif(sys.platform == "win32", reason="has no pseudo-terminals")
def test_monitor_outlasts_a_pulled_cable_in_many_tabs_and_its_end_shows(page, tmp_path):
    port, status = tmp_path / "port", page.locator("#status")
    with connected(Chips(flight()), tmp_path / "second") as (_, board):
        board.flash(
            Model(with_gains(full_model().image, {layout.SENSORS: sensors_id(SENSORS)}), sensors=SENSORS), "second"
        )
    with VirtualBoard(Chips(flight()), interpreter="cpython") as first:
        port.symlink_to(first.port)
        with running("monitor", "--web", "-p", port, stderr=subprocess.PIPE) as monitor:
            url = monitor.stdout.readline().strip()
            for tab in [page.context.new_page(), page]:
                tab.goto(url)
                expect(tab.locator("#status")).to_have_text("Live")
                expect(tab.locator("#flags")).to_contain_text(HARMLESS["blank_model"])
            page.context.pages[1].close()
            first.__exit__()
            port.unlink()
            expect(page.locator("#trouble")).to_contain_text("check its cable")
            with VirtualBoard(Chips(flight()), tmp_path / "second", interpreter="cpython") as second:
                port.symlink_to(second.port)
                expect(page.locator("#title")).to_have_text("second")
                expect(status).to_have_text("Live")
                assert page.locator(".table").count() == layout.SOCKETS
                monitor.send_signal(signal.SIGSTOP)
                try:
                    expect(status).to_have_text("Stale")
                finally:
                    monitor.send_signal(signal.SIGCONT)
                expect(status).to_have_text("Live")
                monitor.send_signal(signal.SIGINT)
                expect(page.locator("#trouble")).to_contain_text("has stopped")
                assert monitor.wait() == 0 and "Traceback" not in monitor.stderr.read()


def test_monitor_still_prints_json_and_replay_still_writes(page, tmp_path):
    log = flight().log
    with VirtualBoard(Playback(log), interpreter="cpython") as virtual:
        words = "monitor", "--web", "--json", "--count", 5, "--frame", "ned", "-p", virtual.port
        with running(*words, stderr=subprocess.PIPE) as monitor:
            lines, notes = monitor.communicate()
    assert [json.loads(line)["frame"] for line in lines.splitlines()] == ["ned"] * 5 and notes.startswith("http://")
    paths = tmp_path / "a.model", tmp_path / "a.csv"
    Model.blank().save(paths[0])
    write_log(log, paths[1])
    for options in (["--frame", "ned", "--nose", "y"], ["--zero-heading", "-o", tmp_path / "out.csv"]):
        with running("replay", "--web", *paths, *options) as server:
            page.goto(server.stdout.readline().strip())
            expect(page.locator("#status")).to_have_text("Playing")
            expect(page.locator("#source")).to_have_text("a.csv")
            pause_at(page, 300, 6)
            aligned = "--nose" in options
            attitude = replay(
                Model.blank(), log, **({"frame": "ned", "nose": "y"} if aligned else {"zero_heading": True})
            )
            assert angles_deg(page) == pytest.approx(attitude.euler_deg[1200], abs=0.1)
            assert ("vehicle's" in page.text_content("#axes")) == ("N 0°" in page.text_content("#vehicle")) == aligned
    assert len((tmp_path / "out.csv").read_text().splitlines()) > len(log)
