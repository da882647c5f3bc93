"""What a board's UART is to do. The result is the dictionary that the firmware's `uart.attach` takes."""

from collections.abc import Callable
from typing import Any

from hebbfuse.board import wiring
from hebbfuse.core.errors import HebbfuseError
from hebbfuse_firmware.uart import RECEIVE_BYTES, SEND_BYTES

Uart = dict[str, Any]

SLOWEST_BAUD, DEFAULT_BAUD, FASTEST_BAUD = 9600, 57600, 2_000_000  # telemetry radios come set to the default
# The firmware's modules that each protocol needs. The first protocol is the default.
MODULES = {"mavlink": ("uart", "mavlink", "mavlink_packets"), "hebbfuse": ("uart", "radio")}
_TRY = """\
import machine, sys
if sys.platform == "pyboard":
    print("on an STM32, MicroPython waits for every byte that it sends, which would stall the estimator.")
    print("Use `hebbfuse monitor --mavlink` over USB")
else:
    try:
        machine.UART({0}, {baud}, tx=machine.Pin({1!r}), rx=machine.Pin({2!r}), txbuf={send}, rxbuf={receive}).deinit()
    except Exception as error:
        print(str(error) + ". Choose a UART and pins that belong together, and are not the console's")
"""


def choose(pins: str | None, baud: int | None, protocol: str | None, stored: Uart | None = None) -> Uart | None:
    """What no option names stays as it is `stored`. `pins` is "ID,TX,RX" or "none"."""
    if baud is not None:
        check_baud(baud)
    if protocol is not None and protocol not in MODULES:
        raise HebbfuseError(f"there is no UART protocol {protocol!r}; choose {' or '.join(MODULES)}")
    if (pins is None and not stored) or (pins is not None and pins.lower() == "none"):
        if baud or protocol:
            raise HebbfuseError("--baud and --uart-protocol need a UART; give --uart ID,TX,RX")
        return None
    given = {"pins": None if pins is None else wiring.parse("uart", pins), "baud": baud, "protocol": protocol}
    defaults = {"baud": DEFAULT_BAUD, "protocol": next(iter(MODULES))}
    return defaults | (stored or {}) | {key: value for key, value in given.items() if value}


def check_baud(baud: int) -> None:
    if not SLOWEST_BAUD <= baud <= FASTEST_BAUD:
        raise HebbfuseError(f"--baud must lie between {SLOWEST_BAUD} and {FASTEST_BAUD}")


def check_opens(uart: Uart, run: Callable[[str], bytes]) -> None:
    """Refuse a UART that a board cannot use. `run` runs source there, and gives what it prints."""
    source = _TRY.format(*uart["pins"], baud=uart["baud"], send=SEND_BYTES, receive=RECEIVE_BYTES)
    if reason := " ".join(run(source).decode(errors="replace").split()):
        bus = wiring.describe_bus("uart", uart["pins"])
        raise HebbfuseError(f"this board cannot use {bus}: {reason}. Nothing was changed")


def is_usable(uart: Any) -> bool:
    """Whether a settings file's entry is one that `choose` could have made."""
    try:
        return type(uart["baud"]) is int and uart == choose(
            ",".join(map(str, uart["pins"])), uart["baud"], uart["protocol"]
        )
    except (HebbfuseError, KeyError, TypeError):
        return False


def describe(uart: Uart) -> str:
    """In one line, such as "MAVLink at 57600 baud on UART 0 (TX 0, RX 1)"."""
    protocol = "MAVLink" if uart["protocol"] == "mavlink" else "hebbfuse's protocol"
    return f"{protocol} at {uart['baud']} baud on {wiring.describe_bus('uart', uart['pins'])}"
