"""Which pins the sensors are on: presets for common boards, and the user's own choice.

The result is the dictionary that the firmware's `open_sensors` takes. Presets stay here, to save the board's flash.
"""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hebbfuse.core.errors import HebbfuseError

Wiring = dict[str, Any]

_ROLES = {
    "i2c": ("ID", "SCL", "SDA"),
    "spi": ("ID", "SCK", "MOSI", "MISO", "CS"),
    "adc": ("PIN",),
    "uart": ("ID", "TX", "RX"),
}
_MOST_CHIPS = 16
_SCAN = """\
from machine import Pin, SoftI2C
try:
    print(len(SoftI2C(Pin({scl}), Pin({sda}), timeout=1000).scan()))
except OSError:
    print(0)
Pin({scl}, Pin.IN)
Pin({sda}, Pin.IN)
"""


class Preset(NamedTuple):
    """Pins as the options spell them. `boards` is a pattern for the name that MicroPython gives the board."""

    boards: str
    i2c: str
    spi: str = ""


# Of several matches, the first on whose pins a chip answers counts.
# A preset's SPI pins are driven only on request, since something else may be wired to them.
PRESETS = {
    "pico": Preset("Raspberry Pi Pico", "0,5,4", "0,18,19,16,17"),
    "pololu-3pi-2040": Preset(r"Pololu 3pi\+ 2040", "0,5,4"),
    "nano-rp2040-connect": Preset("Arduino Nano RP2040 Connect", "0,13,12"),
    "pyboard": Preset(r"PYBv1\.", "1,X9,X10", "1,X6,X8,X7,X5"),
    "stm32f405": Preset("STM32F405", "1,PB6,PB7"),
    "esp32-s3": Preset("Generic ESP32-?S3", "0,9,8", "1,12,11,13,10"),
    "xiao-esp32s3": Preset("(XIAO|Generic) ESP32-?S3", "0,6,5", "1,7,9,8,4"),  # generic up to MicroPython 1.28
    "esp32": Preset(r"Generic ESP32 module", "0,22,21", "2,18,23,19,5"),
}


def choose(
    board_name: str,
    preset: str | None = None,
    i2c: str | None = None,
    spi: str | None = None,
    adc: str | None = None,
    stored: Wiring | None = None,
    run: Callable[[str], bytes] | None = None,
    taken: Sequence[int | str] = (),
) -> Wiring:
    """The wiring for a board.

    Args:
        board_name: the board's `os.uname().machine`, which picks the preset unless `preset` names one.
        i2c: "ID,SCL,SDA" in place of the preset's, or "none".
        spi: "ID,SCK,MOSI,MISO,CS" of an IMU on SPI, "preset" or "none".
        adc: the pin that measures throttle or current, or "none".
        stored: the board's present wiring. What no option names stays, unless `preset` starts afresh.
        run: runs source on the board and gives what it prints, to tell apart boards that share a name.
        taken: pins that have another job.
    """
    kept = stored if stored and preset is None else {}
    wants_spi_pins = spi is not None and spi.lower() == "preset"
    presets = _presets(board_name, preset)
    if run and len(presets) > 1 and (wants_spi_pins or (i2c is None and not kept)):
        presets = [_answering(board_name, presets, run)]
    pins = presets[0] if presets else None
    if i2c is None and pins and not kept:
        i2c = pins.i2c
    if wants_spi_pins:
        if not (pins and pins.spi):
            raise HebbfuseError("this board has no preset SPI pins; give --spi ID,SCK,MOSI,MISO,CS")
        spi = pins.spi
    options = {"i2c": i2c, "spi": spi, "adc": adc}
    lists = {bus: [kept[bus]] if bus == "adc" else kept[bus] for bus in kept if options.get(bus) is None}
    lists |= {bus: parse(bus, text) for bus, text in options.items() if text is not None and text.lower() != "none"}
    if not lists.keys() & {"i2c", "spi"}:
        raise HebbfuseError(
            f"no sensor pins are known for {board_name!r}. Give --i2c ID,SCL,SDA or --spi ID,SCK,MOSI,MISO,CS, "
            f"or one of the presets: {', '.join(PRESETS)}"
        )
    used = [pin for bus, values in lists.items() for pin in (values if bus == "adc" else values[1:])]
    # Boards name only their A pins otherwise.
    used = [re.sub(r"^P(?=[B-K]\d+$)", "", str(pin)) for pin in (*used, *taken)]
    if twice := [pin for pin in used if used.count(pin) > 1]:
        raise HebbfuseError(f"pin {twice[0]} is given two jobs; move one, or turn the I2C bus off with --i2c none")
    return {bus: values[0] if bus == "adc" else values for bus, values in lists.items()}


def describe(wiring: Wiring) -> str:
    """The wiring in one line, such as "I2C 0 (SCL 5, SDA 4); throttle on pin 26"."""
    parts = [describe_bus(bus, wiring[bus]) for bus in ("i2c", "spi") if bus in wiring]
    if "adc" in wiring:
        parts.append(f"throttle on pin {wiring['adc']}")
    return "; ".join(parts)


def describe_bus(bus: str, values: Sequence[int | str]) -> str:
    """One bus, such as "I2C 0 (SCL 5, SDA 4)"."""
    pins = ", ".join(f"{role} {pin}" for role, pin in zip(_ROLES[bus][1:], values[1:], strict=True))
    return f"{bus.upper()} {values[0]} ({pins})"


def _presets(board_name: str, name: str | None) -> list[Preset]:
    if name is None:
        return [pins for pins in PRESETS.values() if re.search(pins.boards, board_name, re.IGNORECASE)]
    if name.lower() not in PRESETS:
        raise HebbfuseError(f"there is no preset {name!r}; choose one of {', '.join(PRESETS)}")
    return [PRESETS[name.lower()]]


def _answering(board_name: str, presets: list[Preset], run: Callable[[str], bytes]) -> Preset:
    """The first on whose I2C pins a chip answers. A line that is held low seems to answer at every address."""
    for pins in presets:
        _, scl, sda = parse("i2c", pins.i2c)
        if 0 < ast.literal_eval(run(_SCAN.format(scl=scl, sda=sda)).decode()) < _MOST_CHIPS:
            return pins
    names = " or ".join(f"--preset {name}" for name, pins in PRESETS.items() if pins in presets)
    raise HebbfuseError(f"several boards call themselves {board_name!r}, and no chip answers on I2C; give {names}")


def parse(bus: str, text: str) -> list[int | str]:
    """Numbers, or names as MicroPython spells them. GP4 and GPIO4 mean pin 4. PA4 is the processor's pin."""
    words = re.findall(r"[^\s,;]+", text.upper())
    words = [re.sub(r"^GP(IO)?(?=\d+$)", "", word) for word in words]
    roles = _ROLES[bus]
    spelled = all(re.fullmatch(r"\d{1,3}|[A-Z]\w{0,15}", word, re.ASCII) for word in words)
    if len(words) != len(roles) or not spelled or (bus != "adc" and not words[0].isdigit()):
        raise HebbfuseError(f"--{bus} takes {','.join(roles)}, with pins as numbers or names, not {text!r}")
    return [int(word) if word.isdigit() else word for word in words]
