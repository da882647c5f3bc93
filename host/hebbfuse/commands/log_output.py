"""What `record` and `pull` say of the log that they wrote."""

from pathlib import Path
from typing import TYPE_CHECKING

from hebbfuse.io.console import say

if TYPE_CHECKING:
    from hebbfuse.board.recording import RecordingProgress


def say_recorded(path: Path, recording: "RecordingProgress") -> None:
    say(f"{path}: {recording}")
    say(str(recording.coverage()))
