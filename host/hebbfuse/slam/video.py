"""Grey frames, one at a time, from a video or from a folder of pictures."""

import re
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike
from hebbfuse.slam.inputs import check_times
from hebbfuse.slam.scanline import Frame, Image

PICTURES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
FOLDER_FPS = 10.0
WORKING_PIXELS = 130_000  # larger frames are shrunk to this
SMALLEST_SIDE_PX = 48
MISSING_S = 1.0  # a file that ends this much before its stated end is cut short
BATCH = 16  # frames decoded ahead
LUMA_FIRST = {"yuv420p", "yuvj420p"}  # formats whose first plane is the grey picture
LOCAL_ONLY = {"protocol_whitelist": "file"}  # a playlist must not make FFmpeg fetch anything

_Decoded = tuple[float | None, Image, tuple[int, int]]  # own time, picture, and its size before shrinking


@dataclass(frozen=True)
class Video:
    """Made by `open_video`. `count` is the number of frames, or 0 if the file does not say."""

    path: Path
    pictures: list[Path]
    count: int
    fps: float | None
    times_s: Floats | None
    start_s: float
    report: Callable[[str], None]

    @property
    def timed(self) -> bool:
        """False if the frames' times are only a guess."""
        return not self.pictures or self.fps is not None or self.times_s is not None

    def frames(self) -> Generator[Frame]:
        """Each frame's time and picture. A second thread decodes a few frames ahead."""
        with closing(self._frames()) as frames, ThreadPoolExecutor(1) as decoder:
            ahead = decoder.submit(list, islice(frames, BATCH))
            while batch := ahead.result():
                ahead = decoder.submit(list, islice(frames, BATCH))
                yield from batch

    def _frames(self) -> Generator[Frame]:
        first_size, count = None, 0
        source = _read_pictures(self.pictures) if self.pictures else _decode(self.path, self.report)
        for own_s, image, size in source:
            first_size = first_size or size
            if size != first_size:
                raise HebbfuseError(
                    f"{self.pictures[count] if self.pictures else self.path}: the frame size changes from "
                    f"{first_size[0]}×{first_size[1]} to {size[0]}×{size[1]} at frame {count}; give frames of one size"
                )
            if min(image.shape) < SMALLEST_SIDE_PX:
                raise HebbfuseError(f"{self.path}: frames of {size[0]}×{size[1]} are too small or narrow to track")
            yield self.start_s + self._time_s(count, own_s), image
            count += 1
        if count < 2:
            raise HebbfuseError(f"{self.path} has fewer than two frames; give a video or a folder of pictures")
        if self.times_s is not None and count < len(self.times_s):
            raise HebbfuseError(f"{self.path} has {count} frames for {len(self.times_s)} times; give one time a frame")

    def _time_s(self, index: int, own_s: float | None) -> float:
        if self.times_s is None:
            return own_s if own_s is not None and not self.fps else index / (self.fps or FOLDER_FPS)
        if index >= len(self.times_s):
            raise HebbfuseError(f"{self.path} has more frames than the {index} times; give one time a frame")
        return float(self.times_s[index])


def open_video(
    path: PathLike,
    *,
    fps: float | None = None,
    times_s: Floats | None = None,
    start_s: float = 0.0,
    report: Callable[[str], None] = warnings.warn,
) -> Video:
    """Open a video file, or a folder of pictures in the order of the numbers in their names.

    Args:
        fps: replaces a video's own times, which count from its first frame. A folder's default is 10.
        times_s: each frame's time, in place of those.
        start_s: is added to every time, to put the frames on another recording's clock.
        report: is told if the file turns out to be cut short.
    """
    path = Path(path)
    if not (fps is None or 0 < fps < np.inf) or not np.isfinite(start_s):
        raise HebbfuseError("the frame rate must be a positive number, and the start a number of seconds")
    if times_s is not None:
        check_times("the frames", times_s)
    if not path.exists():
        raise HebbfuseError(f"{path} does not exist")
    if not path.is_dir():
        with _open(path) as container:
            return Video(path, [], container.streams.video[0].frames, fps, times_s, start_s, report)
    pictures = [file for file in path.iterdir() if file.suffix.lower() in PICTURES and not file.name.startswith(".")]
    if not pictures:
        raise HebbfuseError(f"{path} holds no pictures ({', '.join(sorted(PICTURES))}); name a video file itself")
    return Video(path, sorted(pictures, key=_natural_order), len(pictures), fps, times_s, start_s, report)


def _natural_order(file: Path) -> list[str | float]:
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", file.stem.casefold())
    return [(float(part) if "." in part else int(part)) if i % 2 else part for i, part in enumerate(parts)]


def _working_size(width: int, height: int) -> tuple[int, int]:
    shrink = min(1, (WORKING_PIXELS / (width * height)) ** 0.5)
    return max(1, round(width * shrink)), max(1, round(height * shrink))


def _read_pictures(pictures: list[Path]) -> Iterator[_Decoded]:
    for file in pictures:
        data = np.fromfile(file, np.uint8)
        image = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) if len(data) else None
        if image is None:
            raise HebbfuseError(f"{file} is not a readable picture; remove or replace it")
        size = image.shape[1], image.shape[0]
        yield None, np.asarray(cv2.resize(image, _working_size(*size), interpolation=cv2.INTER_AREA)), size


def _open(path: Path) -> av.container.InputContainer:
    try:
        container = av.open(path, options=LOCAL_ONLY)
    except av.FFmpegError as error:
        raise HebbfuseError(f"{path} is not a readable video ({error.strerror}); check that it plays") from None
    if not container.streams.video:
        container.close()
        raise HebbfuseError(f"{path} holds no video; give a video or a folder of pictures")
    return container


def _decode(path: Path, report: Callable[[str], None]) -> Iterator[_Decoded]:
    with _open(path) as container:
        converter = VideoReformatter()
        step_s = 1 / float(container.streams.video[0].guessed_rate or FOLDER_FPS)
        stamped = container.format.name != "avi"  # whose stamps follow the order of decoding
        first_s, t_s, count = None, -step_s, 0
        try:
            for count, frame in enumerate(_whole_frames(path, container, report)):
                stamp_s = frame.time if stamped else None
                t_s = stamp_s if stamp_s is not None and (not count or stamp_s > t_s) else t_s + step_s
                first_s = t_s if first_s is None else first_s
                yield t_s - first_s, _grey(frame, converter), (frame.width, frame.height)
        except av.FFmpegError as error:
            raise HebbfuseError(
                f"{path} is damaged after frame {count} ({error.strerror}); copy it again, or cut it there"
            ) from None


def _whole_frames(
    path: Path, container: av.container.InputContainer, report: Callable[[str], None]
) -> Iterator[av.VideoFrame]:
    """The frames up to the end of the file, or up to where it was cut."""
    stream, end_s, packets, cut = container.streams.video[0], 0.0, 0, False
    source = (packet for packet in container.demux() if packet.size)  # sound may outlast the picture
    for packet in source:
        if packet.pts is not None and packet.time_base:
            end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream_index == stream.index:
            packets += 1
            try:
                yield from stream.decode(packet)
            except av.InvalidDataError:
                if next(source, None) is not None:
                    raise
                cut = True
    flush = av.Packet()
    flush.time_base = stream.time_base or Fraction(1)  # the last frames take their time base from it
    yield from stream.decode(flush)
    early = end_s < (container.duration or 0) / av.time_base - MISSING_S
    # An AVI file that has lost its index is given the duration of what is left, so there the count of frames tells.
    if cut or (end_s and early) or (container.format.name == "avi" and packets < stream.frames / 1.05):
        report(f"{path} is cut short after {packets} frames; the map ends there. Copy the file again to get the rest")


def _grey(frame: av.VideoFrame, converter: VideoReformatter) -> Image:
    """Upright, at the working size."""
    size = frame.width, frame.height
    if frame.format.name in LUMA_FIRST and _working_size(*size) == size:
        luma = frame.planes[0]
        grey = np.asarray(luma, np.uint8).reshape(-1, luma.line_size)[: frame.height, : frame.width]
    else:
        small = converter.reformat(frame, *_working_size(*size), "gray", interpolation="AREA")
        grey = np.asarray(small.to_ndarray(), np.uint8)
    return np.array(np.rot90(grey, round(frame.rotation / 90)), np.uint8, order="C")
