"""The firmware's main loop."""

from collections.abc import Callable

import micropython
from utime import sleep_us, ticks_us

from hebbfuse_firmware import kernel
from hebbfuse_firmware.framing import SECOND_US, advance
from hebbfuse_firmware.fusion import TICKS_MASK, Fusion, installed_sensors
from hebbfuse_protocol.record import DT_US

IDLE_MS = 100
CREEP = 20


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
    # This is `Fusion.update` on local names, because each attribute or global costs some 200 instructions.
    estimator, link, read, now, sleep = fusion.estimator, fusion.link, sensors.read, ticks_us, sleep_us
    state, record, output, schedule = estimator.state, estimator.record, estimator.output, link.schedule
    step, count, attend, sampled_us = kernel.step, advance, link.attend, fusion.sampled_us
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


def _report(fault: str) -> None:
    from hebbfuse_firmware.estimator import Estimator
    from hebbfuse_firmware.link import Link
    from hebbfuse_firmware.store import Store

    store = Store()
    link = Link(Estimator(store.load()), store)
    link.fault = fault
    while True:
        link.poll()
        sleep_us(1000)
