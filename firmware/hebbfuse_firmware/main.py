"""The firmware's main loop."""

from collections.abc import Callable

import micropython
from utime import sleep_us, ticks_add, ticks_diff, ticks_us

from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.fusion import Fusion, installed_sensors
from hebbfuse_firmware.link import SECOND_US, Link
from hebbfuse_firmware.store import Store

IDLE_MS = 100


def run(lockstep: bool = False) -> None:
    """Read, estimate and serve the host, until somebody asks for the REPL.

    With `lockstep`, which only makes sense on a simulated clock, each sample waits for a listener.
    """
    serve(lambda: _measure(lockstep))


def serve(loop: Callable[[], None]) -> None:
    """Run a loop that polls the link. The link, and not the console, then decides what a Ctrl-C means."""
    micropython.kbd_intr(-1)
    try:
        loop()
    except KeyboardInterrupt:
        print("hebbfuse has stopped; Ctrl-D starts it again")
    finally:
        micropython.kbd_intr(3)


def _measure(lockstep: bool) -> None:
    try:
        sensors = installed_sensors()
    except Exception as error:  # whatever is wrong with the wiring, the host must be able to ask
        _report(str(error) or repr(error))
    fusion = Fusion(sensors, link=True)
    # Wake a sixteenth of a period early, since a chip's clock may run fast, and then ask at that interval.
    retry_us = int(SECOND_US / sensors.rate_hz) >> 4
    while True:
        if lockstep and not fusion.link.heard():
            fusion.link.poll(IDLE_MS)
        elif fusion.update():
            sleep_us(max(0, ticks_diff(ticks_add(fusion.sampled_us, 15 * retry_us), ticks_us())))
        else:
            sleep_us(retry_us)


def _report(fault: str) -> None:
    store = Store()
    link = Link(Estimator(store.load()), store)
    link.fault = fault
    while True:
        link.poll()
        sleep_us(1000)
