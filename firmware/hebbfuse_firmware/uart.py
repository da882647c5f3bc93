"""The UART that `hebbfuse install --uart` names. No other board has this module, or those that it loads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hebbfuse_firmware.fusion import Fusion
    from hebbfuse_firmware.store import Store

SEND_BYTES = 1024  # holds the longest write, also where an ESP32's driver adds its own headers
RECEIVE_BYTES = 512  # holds the longest request


def attach(fusion: Fusion, store: Store, settings: dict[str, Any]) -> None:
    """Open the UART, and have the loop serve it from now on."""
    from machine import UART, Pin

    (number, tx, rx), baud = settings["pins"], settings["baud"]
    uart = UART(number, baud, tx=Pin(tx), rx=Pin(rx), txbuf=SEND_BYTES, rxbuf=RECEIVE_BYTES)
    if settings["protocol"] == "mavlink":
        from hebbfuse_firmware.mavlink import Sender

        Sender(fusion, store, uart, baud)
    else:
        from hebbfuse_firmware.radio import Radio

        Radio(fusion, store, uart, baud)
