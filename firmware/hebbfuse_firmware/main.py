"""The firmware's main loop."""

import gc
from collections.abc import Callable

import micropython
from utime import sleep_ms

from hebbfuse_firmware.fusion import Fusion, installed_sensors

SMALL_HEAP_BYTES = 100 * 1024
STARTING_GARBAGE_BYTES = 1024


def run() -> None:
    """Read, estimate and serve the host, until somebody asks for the REPL."""
    serve(_measure)


def serve(loop: Callable[[], None]) -> None:
    """Run a loop that polls the link. The link, and not the console, then decides what a Ctrl-C means."""
    micropython.kbd_intr(-1)
    try:
        loop()
    except KeyboardInterrupt:
        print("hebbfuse has stopped; Ctrl-D starts it again")
    finally:
        micropython.kbd_intr(3)


def start() -> Fusion:
    """The installed sensors and the link, inside `serve`."""
    sleep_ms(1)  # runs the USB stack, which has waited through the imports and must now wait while the heap is counted
    # Nothing moves on this heap. Collecting often packs what lasts, and so leaves the large blocks whole. On a large
    # heap that is needless, and two collections in a row keep the USB stack waiting for long enough to kill the port.
    if gc.mem_free() < SMALL_HEAP_BYTES:  # type: ignore[attr-defined]
        gc.threshold(STARTING_GARBAGE_BYTES)  # type: ignore[attr-defined]
    try:
        micropython.kbd_intr(3)  # nothing polls the link while probing, which on a stuck bus takes many seconds
        try:
            sensors = installed_sensors()
        except Exception as error:
            from hebbfuse_firmware.own_driver import NoSensors

            sensors = NoSensors(error)
        micropython.kbd_intr(-1)
        return Fusion(sensors, link=True)
    finally:
        gc.threshold(-1)  # type: ignore[attr-defined]


def _measure() -> None:
    wait = start().wait
    while True:
        wait()
