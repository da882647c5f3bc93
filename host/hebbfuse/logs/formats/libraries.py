"""Running a format's library on a file that may be damaged or huge."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from hebbfuse.core.errors import HebbfuseError

MAX_FILE_BYTES = 2_000_000_000


def check_size(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    if path.stat().st_size > limit:
        raise HebbfuseError(f"it is over this format's limit of {limit // 10**6:,} MB; use a shorter log")


@contextmanager
def parsing(kind: str, advice: str = "copy it from the device again") -> Iterator[None]:
    """Keep a library's chatter off the terminal, and report whatever it raises as damage to the file."""
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    except (HebbfuseError, PermissionError):
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"[:200]
        raise HebbfuseError(f"it is a damaged or cut {kind} ({reason}); {advice}") from None
