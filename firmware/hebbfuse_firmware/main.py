"""The firmware's main loop."""

import gc
import json
from collections.abc import Callable
from typing import Any

import micropython
from utime import sleep_us, ticks_us

from hebbfuse_firmware import kernel  # needs one large block, so it loads before probing breaks up the heap
from hebbfuse_firmware.framing import SECOND_US, advance
from hebbfuse_firmware.store import SETTINGS_FILE, SETTINGS_VERSION, Store
from hebbfuse_protocol.record import DT_US

TICKS_MASK = 0x3FFFFFFF  # ticks_us wraps here; unlike ticks_diff, masking is right for the whole period
IDLE_MS = 100
CREEP = 30
STARTING_GARBAGE_BYTES = 1024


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


def installed_sensors() -> Any:
    """The chips on the bus and pins that `hebbfuse install` was given."""
    from hebbfuse_firmware.sensors import open_sensors

    try:
        with open(SETTINGS_FILE) as file:
            settings = json.load(file)
        wiring = settings["wiring"] if settings["version"] == SETTINGS_VERSION else None
    except (OSError, ValueError, KeyError, TypeError):
        wiring = None
    if not isinstance(wiring, dict):
        raise OSError(SETTINGS_FILE + " is missing, damaged or of another version; run hebbfuse install")
    sensors = open_sensors(wiring)
    gc.collect()
    return sensors


def _start() -> Any:
    """The link, which holds the estimator and the sensors, if there are any."""
    sensors, store, fault = None, Store(), ""
    micropython.kbd_intr(3)  # nothing polls the link while probing, which on a stuck bus takes many seconds
    try:
        sensors = installed_sensors()
        store.description, store.scales = sensors.description, sensors.scales
    except Exception as error:  # whatever is wrong with the wiring, the host must be able to ask
        fault = str(error) or repr(error)
    micropython.kbd_intr(-1)
    # Imported only now, into the heap that probing has given back.
    from hebbfuse_firmware.estimator import Estimator
    from hebbfuse_firmware.link import Link

    link = Link(Estimator(store.load()), store, sensors)
    link.fault = fault
    return link


def _measure(lockstep: bool) -> None:
    # Nothing moves on this heap. Collecting often packs what lasts, and so leaves the large blocks whole.
    gc.threshold(STARTING_GARBAGE_BYTES)  # type: ignore[attr-defined]
    try:
        link = _start()
    finally:
        gc.threshold(-1)  # type: ignore[attr-defined]
    estimator, sensors = link.estimator, link.sensors
    while sensors is None:
        link.poll()
        sleep_us(1000)
    # The loop is `Fusion.update` on local names, because each attribute or global costs some 200 instructions.
    state, record, output, schedule = estimator.state, estimator.record, estimator.output, link.schedule
    read, step, count, attend, now, sleep = sensors.read, kernel.step, advance, link.attend, ticks_us, sleep_us
    sampled_us = now()
    # Sleep for a little less than the chip's true period, which is learned: a wait that proves too short grows, and
    # every other shrinks. So about one look in CREEP comes too early, and none more than `retry_us` late.
    retry_us = int(SECOND_US / sensors.rate_hz) >> 4
    wait_us = shortest_us = 15 * retry_us
    change_us = 0
    while True:
        while lockstep and not link.heard():
            link.poll(IDLE_MS)
        now_us = now()
        if not read(record):
            change_us = CREEP
            link.poll()
            sleep(retry_us)
            continue
        record[DT_US] = (now_us - sampled_us) & TICKS_MASK
        sampled_us = now_us
        step(state, estimator.image, record, output)
        due = count(schedule, record)
        if due:
            attend(due)
        wait_us += change_us
        change_us = -1 if wait_us > shortest_us else 0
        rest_us = wait_us - ((now() - now_us) & TICKS_MASK)
        if rest_us > 0:
            sleep(rest_us)
