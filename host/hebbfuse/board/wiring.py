"""Which pins the sensors are on: presets for common boards, and the user's own choice.

The result is the dictionary that the firmware's `open_sensors` takes. Presets stay here, to save the board's flash.
"""

import re
from typing import Any, NamedTuple

from hebbfuse.core.errors import HebbfuseError

Wiring = dict[str, Any]

_ROLES = {"i2c": ("ID", "SCL", "SDA"), "spi": ("ID", "SCK", "MOSI", "MISO", "CS"), "adc": ("PIN",)}


class Preset(NamedTuple):
    """Pins as the options spell them. `boards` is a pattern for the name that MicroPython gives the board."""

    boards: str
    i2c: str
    spi: str = ""


# The first match counts. A preset's SPI pins are driven only on request, since something else may be wired to them.
PRESETS = {
    "pico": Preset("Raspberry Pi Pico", "0,5,4", "0,18,19,16,17"),
    "pololu-3pi-2040": Preset(r"Pololu 3pi\+ 2040", "0,5,4"),
    "nano-rp2040-connect": Preset("Arduino Nano RP2040 Connect", "0,13,12"),
    "pyboard": Preset(r"PYBv1\.", "1,X9,X10", "1,X6,X8,X7,X5"),
    "stm32f405": Preset("STM32F405", "1,B6,B7"),
    "xiao-esp32s3": Preset("XIAO ESP32-?S3", "0,6,5", "1,7,9,8,4"),
    "esp32-s3": Preset("Generic ESP32-?S3", "0,9,8", "1,12,11,13,10"),
}


def choose(
    board_name: str,
    preset: str | None = None,
    i2c: str | None = None,
    spi: str | None = None,
    adc: str | None = None,
    stored: Wiring | None = None,
) -> Wiring:
    """The wiring for a board.

    Args:
        board_name: the board's `os.uname().machine`, which picks the preset unless `preset` names one.
        i2c: "ID,SCL,SDA" in place of the preset's, or "none".
        spi: "ID,SCK,MOSI,MISO,CS" of an IMU on SPI, "preset" or "none".
        adc: the pin that measures throttle or current, or "none".
        stored: the board's present wiring. What no option names stays, unless `preset` starts afresh.
    """
    pins = _preset(board_name, preset)
    kept = stored if stored and preset is None else {}
    if i2c is None and pins and not kept:
        i2c = pins.i2c
    if spi is not None and spi.lower() == "preset":
        if not (pins and pins.spi):
            raise HebbfuseError("this board has no preset SPI pins; give --spi ID,SCK,MOSI,MISO,CS")
        spi = pins.spi
    options = {"i2c": i2c, "spi": spi, "adc": adc}
    lists = {bus: [kept[bus]] if bus == "adc" else kept[bus] for bus in kept if options.get(bus) is None}
    lists |= {bus: _parse(bus, text) for bus, text in options.items() if text is not None and text.lower() != "none"}
    if not lists.keys() & {"i2c", "spi"}:
        raise HebbfuseError(
            f"no sensor pins are known for {board_name!r}. Give --i2c ID,SCL,SDA or --spi ID,SCK,MOSI,MISO,CS, "
            f"or one of the presets: {', '.join(PRESETS)}"
        )
    used = [pin for bus, values in lists.items() for pin in (values if bus == "adc" else values[1:])]
    if twice := [pin for pin in used if used.count(pin) > 1]:
        raise HebbfuseError(f"pin {twice[0]} is given two jobs; move one, or turn the I2C bus off with --i2c none")
    return {bus: values[0] if bus == "adc" else values for bus, values in lists.items()}


def describe(wiring: Wiring) -> str:
    """The wiring in one line, such as "I2C 0 (SCL 5, SDA 4); throttle on pin 26"."""
    parts = []
    for bus in ("i2c", "spi"):
        if bus in wiring:
            pins = ", ".join(f"{role} {pin}" for role, pin in zip(_ROLES[bus][1:], wiring[bus][1:], strict=True))
            parts.append(f"{bus.upper()} {wiring[bus][0]} ({pins})")
    if "adc" in wiring:
        parts.append(f"throttle on pin {wiring['adc']}")
    return "; ".join(parts)


def _preset(board_name: str, name: str | None) -> Preset | None:
    if name is None:
        return next((pins for pins in PRESETS.values() if re.search(pins.boards, board_name, re.IGNORECASE)), None)
    if name.lower() not in PRESETS:
        raise HebbfuseError(f"there is no preset {name!r}; choose one of {', '.join(PRESETS)}")
    return PRESETS[name.lower()]


def _parse(bus: str, text: str) -> list[int | str]:
    """Numbers, or names as MicroPython spells them. GP4 and GPIO4 mean pin 4, and PB6 means B6."""
    words = re.findall(r"[^\s,;]+", text.upper())
    words = [re.sub(r"^GP(IO)?(?=\d+$)|^P(?=[A-K]\d+$)", "", word) for word in words]
    roles = _ROLES[bus]
    spelled = all(re.fullmatch(r"\d{1,3}|[A-Z]\w{0,15}", word, re.ASCII) for word in words)
    if len(words) != len(roles) or not spelled or (bus != "adc" and not words[0].isdigit()):
        raise HebbfuseError(f"--{bus} takes {','.join(roles)}, with pins as numbers or names, not {text!r}")
    return [int(word) if word.isdigit() else word for word in words]
