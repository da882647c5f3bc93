"""Place recognition by RatSLAM's templates: a view's scanlines, compared with earlier ones at several shifts.

The paper's template is one scanline. Here it is a stack of them, one for each band of the image, with the contrast
evened out so that shade and exposure matter less.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from hebbfuse.slam.inputs import Matches
from hebbfuse.slam.poses import Array
from hebbfuse.slam.route import SHORTEST_LOOP
from hebbfuse.slam.scanline import Image

COLUMNS, BANDS = 64, 12
SHIFT = 8  # columns either way
TEMPLATES_A_PLACE = 3
CONTRAST_FLOOR = 4.0  # grey levels
STANDS_OUT = 3.5  # standard deviations above a view's similarity to all the others
BLOCK = 32  # views compared at once


def template(image: Image) -> Image:
    """Shrink a frame to its scanlines."""
    rows, columns = image.shape[0] // BANDS, max(1, image.shape[1] // COLUMNS)
    even = cv2.resize(image, (columns * COLUMNS, rows * BANDS))  # areas of whole pixels are much quicker to average
    return np.asarray(cv2.resize(even, (COLUMNS, BANDS), interpolation=cv2.INTER_AREA))


def recognise(templates: list[Image], t_s: Array, places: Array, fov_rad: float) -> Matches:
    """Match views with the earlier ones that they most resemble. `places` is the travel up to each, in places."""
    _, kept = np.unique(np.floor(places * TEMPLATES_A_PLACE), return_index=True)
    views, t_s, places = np.array([_even_out(templates[row]) for row in kept]), t_s[kept], places[kept]
    known = _windows(views, SHIFT)
    _, asking = np.unique(np.floor(places), return_index=True)
    asking = asking[places[asking] > 2 * SHORTEST_LOOP]
    found = [np.empty((0, 4))]
    for block in np.split(asking, range(BLOCK, len(asking), BLOCK)) if len(asking) else ():
        older = np.searchsorted(places, places[block] - SHORTEST_LOOP)
        shifted = np.stack([_windows(views[block], start) for start in range(2 * SHIFT + 1)], axis=1)
        scores = (shifted.reshape(-1, known.shape[1]) @ known[: older[-1]].T).reshape(len(block), 2 * SHIFT + 1, -1)
        for view, count, by_shift in zip(block, older, scores, strict=True):
            similarity = by_shift[:, :count].max(axis=0)
            best = similarity.argmax()
            if similarity[best] > similarity.mean() + STANDS_OUT * similarity.std():
                found.append(np.array([[t_s[view], t_s[best], similarity[best], by_shift[:, best].argmax() - SHIFT]]))
    now_s, earlier_s, similarity, shift = np.vstack(found).T
    return Matches(now_s, earlier_s, similarity, np.arctan(shift / COLUMNS * 2 * np.tan(fov_rad / 2)))


def _even_out(image: Image) -> NDArray[np.float32]:
    grey = image.astype(np.float32)
    detail = grey - cv2.blur(grey, (9, 5))
    return detail / (np.sqrt(abs(cv2.blur(detail**2, (9, 5)))) + CONTRAST_FLOOR)


def _windows(views: NDArray[np.float32], start: int) -> NDArray[np.float32]:
    """Unit vectors of the columns from `start` on."""
    flat = views[:, :, start : start + COLUMNS - 2 * SHIFT].reshape(len(views), -1)
    return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6)
