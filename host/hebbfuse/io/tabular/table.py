"""A table of numbers in memory, and the record of what could not be read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError

TOLERATED_SHARE = 0.02  # of a column's cells; beyond it the numbers are spelled in a way that is not understood
TOLERATED_COUNT = 2


@dataclass
class Faults:
    """A count of lines or cells that could not be read, and the first of them."""

    count: int = 0
    line: int = 0
    text: str = ""

    def add(self, count: int, line: int, text: str) -> None:
        if not self.count:
            self.line, self.text = line, text[:60]
        self.count += count

    def exceed(self, rows: int, share: float = TOLERATED_SHARE) -> bool:
        return self.count > max(TOLERATED_COUNT, share * rows)

    def __str__(self) -> str:
        return f'{self.count}, the first on line {self.line}: "{self.text}"'


@dataclass(frozen=True)
class TextTable:
    """The numeric columns of a delimited text file.

    Attributes:
        name: the file, for messages.
        columns: (n,) floats by title, in file order. Empty cells are NaN. Dates and times are seconds since 1970,
            or since midnight. Columns without a title are "column 1", "column 2" and so on.
        text: the columns that hold words, each with an example.
        titled: the file has a line of titles.
        dates: the titles of the columns that were dates or times.
        notes: what was skipped, in plain words.
    """

    name: str
    columns: dict[str, Floats]
    text: dict[str, str] = field(default_factory=dict)
    titled: bool = True
    dates: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()

    @property
    def titles(self) -> list[str]:
        return list(self.columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def find(self, *names: str) -> str | None:
        """The title of the first of `names` that is there, ignoring case, punctuation and a bracketed unit."""
        return match_title(names, self.columns)

    def column(self, *names: str) -> Floats:
        """The values of the first of `names` that is there, or an error that lists the columns."""
        if title := self.find(*names):
            return self.columns[title]
        if title := match_title(names, self.text):
            raise HebbfuseError(not_numbers(self.name, title, self.text[title]))
        raise HebbfuseError(f'{self.name} needs a column titled "{names[0]}"; it has {listed(self.columns)}')


def not_numbers(name: str, title: str, example: str) -> str:
    return f'{name}: column "{title}" holds text such as "{example}"; write plain numbers, such as -1234.5'


def listed(names: Iterable[str], most: int = 16) -> str:
    """Names for a message, cut short where they are many or long."""
    every = [name[:60] for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def match_title(names: Iterable[str], titles: Iterable[str]) -> str | None:
    """As `TextTable.find`, among any titles."""
    for name in names:
        if name in titles:
            return name
        for pattern in (r"[\W_]", r"[(\[].*|[\W_]"):
            for title in titles:
                if re.sub(pattern, "", title.casefold()) == re.sub(r"[\W_]", "", name.casefold()):
                    return title
    return None
