"""RatSLAM's scanlines: an image summed down its columns, which slides sideways as the camera turns."""

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
Frame = tuple[float, Image]  # a time and its picture

CENTRAL_RAD = np.radians(40)  # further out, driving forward slides the columns too


def _profile(image: Image) -> NDArray[np.float32]:
    """Sum the columns."""
    return np.asarray(cv2.reduce(image, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S), np.float32)


def turn_rad(earlier: Image, later: Image, focal_px: float) -> float:
    """How far the camera turned left between two images; NaN if their profiles are alike nowhere, or everywhere."""
    width = later.shape[1]
    margin = max(width // 4, int(width / 2 - focal_px * np.tan(CENTRAL_RAD / 2)))
    scores = cv2.matchTemplate(_profile(earlier), _profile(later[:, margin:-margin]), cv2.TM_CCOEFF_NORMED)[0]
    best = int(scores.argmax())
    return float(np.arctan((margin - best) / focal_px)) if scores[best] > 0.5 > scores.min() else np.nan
