"""Lines for a person at a terminal."""

import io
import sys


def tolerate_any_encoding() -> None:
    """Print ? for what the output's encoding lacks, which keeps columns in line. Standard error never fails anyway."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def printable(text: str) -> str:
    """Spell out control characters, so that names from a user's file cannot drive the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def say(text: str) -> None:
    """Print a result."""
    print(printable(text), flush=True)


def note(text: str) -> None:
    """Print progress or a remark, apart from the results."""
    print(printable(text), file=sys.stderr, flush=True)
