"""What a user may say about a log, and how a choice among its sensors is made and reported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict, TypeVar

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.tabular.table import listed
from hebbfuse.logs.titles import expand_columns

Item = TypeVar("Item")


class Keywords(TypedDict, total=False):
    """The keywords of `read_log` and `stream_log`."""

    columns: str | Sequence[str] | None
    rate_hz: float | None
    imu: int | None
    compass: int | None
    flight: int | None


@dataclass(frozen=True)
class Options:
    """The keywords of `read_log`, which describes them."""

    columns: str | Sequence[str] | None = None
    rate_hz: float | None = None
    imu: int | None = None
    compass: int | None = None
    flight: int | None = None

    @property
    def titles(self) -> list[str] | None:
        """The titles that `columns` stands for."""
        return expand_columns(self.columns) if self.columns else None

    def __post_init__(self) -> None:
        check_rate(self.rate_hz)


def check_rate(rate_hz: float | None) -> None:
    if rate_hz is not None and not 1e-3 <= rate_hz <= 1e6:
        raise HebbfuseError(f"the rate must be a positive number of samples a second, such as 100, not {rate_hz:g}")


def choose(option: str, found: Mapping[str, Item], number: int | None, notes: list[str], default: int = 1) -> Item:
    """The item of `found` that the user numbered, or the default. Notes the choice where there is one."""
    menu = listed(f"{index} = {name}" for index, name in enumerate(found, 1))
    number = default if number is None else number
    if not 1 <= number <= len(found):
        raise HebbfuseError(f"there is no {option} {number} in the log; it has {menu or 'none'}")
    if len(found) > 1:
        notes.append(f"used {option} {number} of {len(found)} ({menu}); choose another with --{option.lower()} N")
    return list(found.values())[number - 1]


def choose_compass(found: Mapping[str, Item], number: int | None, notes: list[str], default: int = 1) -> Item | None:
    """As `choose`, but a log may have no compass and the user may want none."""
    if number == 0 or (number is None and not found):
        return None
    return choose("compass", found, number, notes, default)
