"""A map as a picture. OpenCV draws a PNG in far less time than matplotlib takes to load; matplotlib does the rest."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike, atomic_path
from hebbfuse.slam import poses
from hebbfuse.slam.mapping import Map
from hebbfuse.slam.scanline import Image

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUFFIXES = (".png", ".svg", ".pdf")
SIDE_PX, MARGIN_PX = 1000, 70
SUBPIXEL_BITS = 4
BORDER_GREY = 120


class _Layer(NamedTuple):
    label: str
    rgb: tuple[int, int, int]
    strokes: Floats  # (strokes, points, 2)
    dot_px: int = 0


def check_picture(path: PathLike) -> None:
    """Refuse a name that says no known format."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise HebbfuseError(f"{path}: end the picture's name in {', '.join(SUFFIXES)}")


def is_map(path: PathLike) -> bool:
    """Whether a file is a PNG or an SVG that `write_picture` drew."""
    content = Path(path).read_bytes()
    if not content.startswith(b"\x89PNG"):
        return b"<!-- odometry -->" in content  # matplotlib puts each label in a comment
    image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
    return image is not None and image.shape == (SIDE_PX, SIDE_PX) and image[MARGIN_PX, MARGIN_PX] == BORDER_GREY


def write_picture(result: Map, path: PathLike) -> None:
    """Draw the map with its closures, those rejected and its strained stretches, over the odometry."""
    check_picture(path)
    with atomic_path(path) as scratch:
        if Path(path).suffix.lower() == ".png":
            scratch.write_bytes(cv2.imencode(".png", _raster(result))[1].tobytes())
            return
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 9), layout="constrained")
        draw_map(figure.add_subplot(), result)
        figure.savefig(scratch)


def draw_map(axes: "Axes", result: Map) -> None:
    """Draw on matplotlib axes."""
    for label, rgb, strokes, dot_px in _layers(result):
        line = np.pad(strokes, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
        axes.plot(*line.T, "o-", color=np.divide(rgb, 255), markersize=dot_px, linewidth=1, label=label)
    axes.set(xlabel=f"x ({_unit(result)})", ylabel=f"y ({_unit(result)})")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=6, frameon=False)


def _layers(result: Map) -> list[_Layer]:
    def at(t_s: Floats) -> Floats:
        return poses.interpolate(t_s.ravel(), result.t_s, result.poses[:, :2]).reshape(*t_s.shape, 2)

    closures, rejected = at(result.closures_s), at(result.rejected_s)
    is_strained = np.searchsorted(result.strained_s.ravel(), result.t_s[:-1], side="right") % 2 == 1
    strained = at(np.column_stack([result.t_s[:-1], result.t_s[1:]])[is_strained])
    return [
        _Layer("odometry", (195, 195, 195), result.odometry.poses[None, :, :2]),
        *([_Layer(f"{len(rejected)} rejected", (215, 185, 235), rejected)] if len(rejected) else []),
        _Layer(f"{len(closures)} closures", (255, 127, 14), closures, 4),
        _Layer("map", (31, 119, 180), result.poses[None, :, :2]),
        *([_Layer("strained", (214, 39, 40), strained, 2)] if len(strained) else []),
        _Layer("start", (0, 0, 0), result.poses[None, :1, :2], 6),
    ]


def _unit(result: Map) -> str:
    return "m" if result.odometry.metric else "nominal m; scale unknown"


def _raster(result: Map) -> Image:
    """The layers on a square grid of round lengths, in OpenCV's order of colours."""
    layers, image = _layers(result), np.full((SIDE_PX, SIDE_PX, 3), 255, np.uint8)
    points = np.concatenate([layer.strokes.reshape(-1, 2) for layer in layers])
    centre, span_m = (points.min(axis=0) + points.max(axis=0)) / 2, 1.05 * max(np.ptp(points, axis=0).max(), 1.0)
    near, far = MARGIN_PX, SIDE_PX - MARGIN_PX

    def pixels(xy_m: Floats) -> Floats:
        return SIDE_PX / 2 + (xy_m - centre) * (1, -1) * (far - near) / span_m

    def write(text: str, x: int, y: int, align: float = 0.5) -> None:
        width = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)[0][0]
        cv2.putText(image, text, (round(x - align * width), y + 5), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 0, 1, cv2.LINE_AA)

    decade = 10 ** np.floor(np.log10(span_m / 8))
    step_m = next(decade * count for count in (1, 2, 5, 10) if decade * count >= span_m / 8)
    ticks_m = step_m * (np.round(centre / step_m) + np.arange(-4, 5)[:, None])
    for (x_m, y_m), (x, y) in zip(ticks_m, pixels(ticks_m).astype(int).tolist(), strict=True):
        if near <= x <= far:
            image[near:far, x] = 235
            write(f"{x_m:.10g}", x, far + 15)
        if near <= y <= far:
            image[y, near:far] = 235
            write(f"{y_m:.10g}", near - 6, y, align=1)
    cv2.rectangle(image, (near, near), (far, far), (BORDER_GREY,) * 3)
    write(f"x across, y up ({_unit(result)})", SIDE_PX // 2, far + 45)

    for index, (label, rgb, strokes, dot_px) in enumerate(layers):
        key_x, key_y = SIDE_PX // 2 + 75 * (2 * index - len(layers)) + 20, near // 2
        write(label, key_x + 32, key_y, align=0)
        for stroke in [*pixels(strokes), np.array([[key_x, key_y], [key_x + 22, key_y]])[-strokes.shape[1] :]]:
            fine = np.rint(stroke * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.polylines(image, [fine], False, rgb[::-1], 1, cv2.LINE_AA, SUBPIXEL_BITS)
            for point in fine.tolist() if dot_px else ():
                cv2.circle(image, point, dot_px << SUBPIXEL_BITS, rgb[::-1], cv2.FILLED, cv2.LINE_AA, SUBPIXEL_BITS)
    return image
