"""Make docs/web.png: a simulated quadrotor's second flight, on the model that `demo` learns from its first.

It needs the "dev" extra and Chromium.
"""

import argparse
import io
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

from hebbfuse.logs import write_log
from hebbfuse.sim.demo import run_demo
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse.web.view import ROWS_A_SECOND

MOMENT_S = 45
COLOURS = 128


def photograph(url: str) -> Image.Image:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1300, "height": 700}, device_scale_factor=1.5, color_scheme="dark")
        page.goto(url)
        page.click("#play")
        page.fill("#seek", str(MOMENT_S * ROWS_A_SECOND))
        page.wait_for_timeout(1000)
        return Image.open(io.BytesIO(page.screenshot(full_page=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", default=Path(__file__).parent.parent / "docs/web.png")
    output = parser.parse_args().output
    with TemporaryDirectory() as folder:
        run_demo(folder)
        write_log(simulate(flaws=BADLY_BUILT, seed=1).log, Path(folder, "second flight.csv"))
        words = [sys.executable, "-m", "hebbfuse", "replay", "quadrotor.model", "second flight.csv", "--web"]
        with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            try:
                picture = photograph(server.stdout.readline().strip())
            finally:
                server.terminate()
    picture.convert("RGB").quantize(COLOURS, dither=Image.Dither.NONE).save(output, optimize=True)


if __name__ == "__main__":
    main()
