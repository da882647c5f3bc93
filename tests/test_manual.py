"""Every import path that the manual shows, or that a released manual showed, works, and so does every link."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import hebbfuse

ROOT = Path(__file__).parent.parent
BOARD_FILES = {f"hebbfuse.{ending}" for ending in ("a", "b", "json", "part", "record", "saved")}
# People's programs use these, whatever the manual comes to say.
RELEASED = {
    "hebbfuse": """SI Attitude Board CausalUpdateFilter Evidence HebbfuseError Log Model Network Relation Tracker Units
        VirtualBoard evaluate from_arrays learn measure_cost read_log replay simulate smooth_attitude status_names
        stream_log write_attitude write_log write_report""",
    "hebbfuse.board.installer": "install",
    "hebbfuse.calibration": "calibrate",
    "hebbfuse.cuf": "CausalUpdateFilter Evidence",
    "hebbfuse.logs": "read_log",
    "hebbfuse.network": "Network",
    "hebbfuse.offline": "smooth_attitude",
    "hebbfuse.relate": "relate",
    "hebbfuse.relations": "Relation",
    "hebbfuse.reproduce": "reproduce",
    "hebbfuse.scoring": "evaluate",
    "hebbfuse.slam": """Heading Matches Odometry build_map map_video open_video read_matches read_odometry write_g2o
        write_path write_picture write_tum""",
    "hebbfuse.smoothing": "smooth",
    "hebbfuse.structure": "find_driver find_links",
    "hebbfuse_firmware": "kernel",
    "hebbfuse_firmware.estimator": "Estimator",
    "hebbfuse_firmware.fusion": "Fusion",
    "hebbfuse_firmware.link": "Link",
    "hebbfuse_firmware.main": "serve",
    "hebbfuse_firmware.sensors": "probe",
    "hebbfuse_firmware.store": "Store",
    "hebbfuse_firmware.viper": "inline ptr32 unrolled viper",
}
RESOLVE = """
import pkgutil, sys, unittest.mock
sys.modules |= {"micropython": unittest.mock.Mock(const=int), "utime": unittest.mock.Mock()}
for path in sys.argv[1:]:
    pkgutil.resolve_name(path)
"""


def paths():
    pages = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    imports = [*re.findall(r"from (hebbfuse[\w.]*) import ([\w, ]+)", text), *RELEASED.items()]
    named = {f"{module}.{name}" for module, names in imports for name in re.findall(r"\w+", names)}
    dotted = set(re.findall(r"(?<![\w/.-])hebbfuse(?:_firmware|_protocol)?(?:\.\w+)+", text))
    return sorted((named | dotted | {f"hebbfuse.{name}" for name in hebbfuse.__all__}) - BOARD_FILES)


def resolve(paths):
    """In a process of its own, since the firmware needs stand-ins for MicroPython's modules."""
    done = subprocess.run([sys.executable, "-c", RESOLVE, *paths], capture_output=True, text=True)
    assert paths and done.returncode == 0, done.stderr


def test_paths_without_an_extra():
    resolve([path for path in paths() if not path.startswith("hebbfuse.slam")])


def test_slam_paths(missing):
    if not all(map(find_spec, ("av", "cv2", "gtsam"))):
        missing('needs the "slam" extra')
    resolve([path for path in paths() if path.startswith("hebbfuse.slam")])


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_within_the_manual_leads_somewhere():
    broken, pages = [], [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    for page in pages:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert len(pages) > 10 and not broken
