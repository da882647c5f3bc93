"""What the page is told: once about the model, and then a row for each attitude."""

import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hebbfuse.board.flags import FAULTS, HARMLESS
from hebbfuse.core import frames
from hebbfuse.core.claims import CLAIM_NAMES, leading_claim
from hebbfuse.io.console import printable
from hebbfuse.model import Model
from hebbfuse.web.tables import shown_tables
from hebbfuse_protocol import output

ROWS_A_SECOND = 50
# The quaternion is to the view's frame. The kernel's output words give all else.
ROW = np.dtype([("t_s", float), ("quaternion", float, 4), ("words", np.int32, output.OUTPUT_WORDS)])
CLAIM_MEANINGS = (
    "Little speed or travel, as in a hand",
    "Its velocity lasts, as on a road",
    "It moves as its tables say",
)


class View:
    """One model in one earth frame. The page starts afresh when `id` changes.

    Args:
        title, details: the model's name, and lines about where the samples come from.
        up: the gyro's axis that is drawn upward while the attitude is not aligned.
        north: whether yaw counts from a point of the compass, if there is a compass.
        patience_s: the longest time between two rows that is not a gap.
    """

    def __init__(
        self, model: Model, frame: str, title: str, details: Sequence[str], *, up: str, north: bool, patience_s: float
    ) -> None:
        self.id, self._frame, self._tables = secrets.token_hex(8), frame, shown_tables(model)
        self.about = {
            "title": printable(title),
            "details": [printable(line) for line in details if line],
            "frame": frame,
            "north": north,
            "patience_s": patience_s,
            "gyro_axes": {"nose": "y" if up.endswith("x") else "x", "up": up},
            "vehicle_axes": {"nose": "x", "up": "-z" if frame == "ned" else "z"},
            "flags": {name: {"text": text, "fault": name in FAULTS} for name, text in (FAULTS | HARMLESS).items()},
            "claims": [{"name": name, "text": text} for name, text in zip(CLAIM_NAMES, CLAIM_MEANINGS, strict=True)],
            "tables": [table.describe() for table in self._tables],
        }

    def rows(self, rows: NDArray[np.void]) -> list[dict[str, Any]]:
        """An array of `ROW`, in JSON's types."""
        words = rows["words"]
        statuses, readings = words[:, output.STATUS].tolist(), [table.readings(words) for table in self._tables]
        columns = {
            "t_s": rows["t_s"].tolist(),
            "to_enu": frames.to_enu(rows["quaternion"], self._frame).round(5).tolist(),
            "euler_deg": frames.euler_deg(rows["quaternion"]).round(3).tolist(),
            "sd_deg": np.degrees(words[:, [output.TILT_SD, output.HEADING_SD]] / output.ANGLE_ONE).round(2).tolist(),
            "flags": [output.status_names(status) for status in statuses],
            "motion": [leading_claim(status) for status in statuses],
            "weights": (words[:, output.MOTION_WEIGHT :][:, : output.CLAIMS] / output.WEIGHT_ONE).round(2).tolist(),
            "readings": [[column[row] for column in readings] for row in range(len(rows))],
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
