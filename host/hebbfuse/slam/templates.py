"""Place recognition by RatSLAM's templates: a view's scanlines, compared with earlier ones at several shifts.

The paper's template is one scanline. Here it is a stack of them, one for each band of the image, with the contrast
evened out so that shade and exposure matter less.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.slam.inputs import Matches
from hebbfuse.slam.route import SHORTEST_LOOP
from hebbfuse.slam.scanline import Image

COLUMNS, BANDS = 64, 12
SHIFT = 8  # columns either way
TEMPLATES_A_PLACE = 3
CONTRAST_FLOOR = 4.0  # grey levels
STANDS_OUT = 3.0  # standard deviations above a view's similarity to all the others
SAMPLE = 100  # of those others
SHORTLIST = 32
BLOCK = 32  # views compared at once
MOST_SEARCHED = 12_000  # older views; of more, a sample is searched
ROAD_AHEAD = np.arange(-TEMPLATES_A_PLACE, 3 * TEMPLATES_A_PLACE)  # views after the last best


def template(image: Image) -> Image:
    """Shrink a frame to its scanlines."""
    even = cv2.resize(cv2.pyrDown(image), (4 * COLUMNS, 4 * BANDS))  # areas of whole pixels are quick to average
    return np.asarray(cv2.resize(even, (COLUMNS, BANDS), interpolation=cv2.INTER_AREA))


def recognise(templates: list[Image], t_s: Floats, places: Floats, fov_rad: float) -> Matches:
    """Match views with the earlier ones that they most resemble. `places` is the travel up to each, in places."""
    _, kept = np.unique(np.floor(places * TEMPLATES_A_PLACE), return_index=True)
    views, t_s, places = np.array([_even_out(templates[row]) for row in kept]), t_s[kept], places[kept]
    _, asking = np.unique(np.floor(places), return_index=True)
    asking = asking[places[asking] > 2 * SHORTEST_LOOP]
    older = np.searchsorted(places, places[asking] - SHORTEST_LOOP)
    known = _centres(views, SHIFT)
    found, road = [], ROAD_AHEAD[:0]
    for view, count, shortlist in zip(asking, older, _shortlists(views, asking, older), strict=True):
        if count > MOST_SEARCHED:  # a sample soon hits a stretch of old road, which is then followed
            shortlist = np.append(shortlist, road.clip(0, count - 1))
        shifted = _windows(views[view], SHIFT)
        scores = known[shortlist] @ shifted.T
        best, shift = np.unravel_index(scores.argmax(), scores.shape)
        road = shortlist[best] + ROAD_AHEAD
        usual = (known[: count : 1 + count // SAMPLE] @ shifted.T).max(axis=1)
        if scores[best, shift] > usual.mean() + STANDS_OUT * usual.std():
            found.append((t_s[view], t_s[shortlist[best]], scores[best, shift], shift - SHIFT))
    now_s, earlier_s, similarity, columns = np.array(found).reshape(-1, 4).T
    return Matches(now_s, earlier_s, similarity, np.arctan(columns / COLUMNS * 2 * np.tan(fov_rad / 2)))


def _shortlists(views: NDArray[np.float32], asking: Indices, older: Indices) -> Iterator[Indices]:
    """For each asking view, the likeliest of the older ones, judged at half the resolution."""
    coarse = views.reshape(-1, BANDS // 2, 2, COLUMNS // 2, 2).sum(axis=(2, 4))
    known, random = _centres(coarse, SHIFT // 2), np.random.default_rng(0)
    for start in range(0, len(asking), BLOCK):
        shifted = np.array([_windows(view, SHIFT // 2) for view in coarse[asking[start : start + BLOCK]]])
        counts = older[start : start + BLOCK]
        # One view is drawn from each of so many equal stretches, which bounds the time a place.
        edges = np.linspace(0, counts[-1], min(counts[-1], MOST_SEARCHED) + 1).astype(np.int64)
        rows = random.integers(edges[:-1], edges[1:])
        scores = (shifted.reshape(-1, known.shape[1]) @ known[rows].T).reshape(*shifted.shape[:2], -1).max(axis=1)
        for similarity, count in zip(scores, np.searchsorted(rows, counts).clip(1), strict=True):
            yield rows[np.argpartition(-similarity[:count], min(SHORTLIST, count - 1))[:SHORTLIST]]


def _even_out(image: Image) -> NDArray[np.float32]:
    grey = image.astype(np.float32)
    detail = grey - cv2.blur(grey, (9, 5))
    return detail / (np.sqrt(abs(cv2.blur(detail**2, (9, 5)))) + CONTRAST_FLOOR)


def _windows(view: NDArray[np.float32], shift: int) -> NDArray[np.float32]:
    """The view less `shift` columns a side, at each shift from left to right, as unit vectors."""
    width = view.shape[1] - 2 * shift
    return _unit(np.array([view[:, start : start + width] for start in range(2 * shift + 1)]))


def _centres(views: NDArray[np.float32], shift: int) -> NDArray[np.float32]:
    """Each view's unshifted window."""
    return _unit(views[:, :, shift:-shift])


def _unit(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    flat = windows.reshape(len(windows), -1)
    return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6)
