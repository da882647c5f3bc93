"""A small rendered scene: a camera drives round a block, between textured walls, and on past its start."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from hebbfuse.core.arrays import Floats
from hebbfuse.io.files import PathLike, atomic_path
from hebbfuse.reproduce.slam.metrics import Truth
from hebbfuse.slam import poses
from hebbfuse.slam.scanline import Image

HALF_BLOCK_M = (16.0, 11.0)  # to the middle of the street
HALF_STREET_M = 5.0
WALL_M = 7.0
TEXTURE_PX, TEXELS_A_METRE = 2048, 8
SUPERSAMPLING = 2


@dataclass(frozen=True)
class Scene:
    """The camera and its drive. `pitch_deg` tips the camera down, and `pan_deg` turns it left of the way ahead."""

    size_px: tuple[int, int] = (256, 144)
    fov_deg: float = 75.0
    fps: int = 10
    speed_m_s: float = 5.0
    laps: float = 1.4
    height_m: float = 1.2
    pitch_deg: float = 0.0
    pan_deg: float = 0.0

    def path(self) -> tuple[Floats, Floats]:
        """Each frame's time, and the vehicle's pose. The speed varies, and each lap takes a slightly different line."""
        x, y = HALF_BLOCK_M
        lap_m = 4 * (x + y)
        along_m = np.arange(0, lap_m, 0.02)
        corners = np.array([-x - y * 1j, x - y * 1j, x + y * 1j, -x + y * 1j])
        line = np.interp(along_m, [0, 2 * x, 2 * (x + y), 4 * x + 2 * y], corners, period=lap_m)
        line = gaussian_filter1d(line, 150, mode="wrap")
        t_s = np.arange(round(self.laps * lap_m / self.speed_m_s * self.fps)) / self.fps
        steady_m = self.speed_m_s * t_s
        points = np.interp(x / 2 + steady_m + 3 * np.sin(steady_m / 9), along_m, line, period=lap_m)
        points *= 1 + 0.015 * np.sin(steady_m / 11)
        return t_s, poses.join(points, np.unwrap(np.angle(np.gradient(points))))

    def truth(self) -> Truth:
        """Where the camera was."""
        t_s, path = self.path()
        return Truth(t_s, path[:, :2], apart_m=3)

    def frames(self) -> Iterator[Image]:
        """Cast a ray through each pixel."""
        random = np.random.default_rng(0)
        layers = [random.normal(size=(side, side)).astype(np.float32) for side in (64, 192, 512, 1024)]
        texture = np.sum([cv2.resize(layer, (TEXTURE_PX,) * 2, interpolation=cv2.INTER_CUBIC) for layer in layers], 0)
        texture = np.clip(120 + 25 * texture, 0, 255).astype(np.uint8)
        width, height = (SUPERSAMPLING * side for side in self.size_px)
        focal_px = width / 2 / np.tan(np.radians(self.fov_deg) / 2)
        right, down = np.meshgrid(*((np.arange(side) - (side - 1) / 2) / focal_px for side in (width, height)))
        tipped = (1 + 1j * down) * np.exp(1j * np.radians(self.pitch_deg))
        level, fall = (tipped.real - 1j * right).astype(np.complex64), tipped.imag.astype(np.float32)
        for x, y, yaw in self.path()[1].tolist():
            texels = self._cast(x, y, level * complex(np.exp(1j * (yaw + np.radians(self.pan_deg)))), fall)
            image = cv2.remap(texture, *texels, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
            yield np.asarray(cv2.resize(image, self.size_px, interpolation=cv2.INTER_AREA))

    def write(self, path: PathLike) -> None:
        """Write the frames as a video."""
        with atomic_path(path) as scratch, av.open(str(scratch), "w") as container:
            width, height = self.size_px
            quality = {"qmin": "2", "qmax": "4"}
            stream = container.add_stream("mpeg4", Fraction(self.fps), quality, width=width, height=height)
            for image in self.frames():
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
            container.mux(stream.encode())

    def _cast(self, x: float, y: float, level: np.ndarray, fall: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The texel that each ray meets, on the ground, on the block or on the walls around it."""
        entries, exits, bounds = [], [], []
        for start, ray, half in zip((x, y), (level.real, level.imag), HALF_BLOCK_M, strict=True):
            slope = 1 / np.maximum(abs(ray), 1e-9)
            middle = -start * np.copysign(slope, ray)
            entries.append(middle - (half - HALF_STREET_M) * slope)
            exits.append(middle + (half - HALF_STREET_M) * slope)
            bounds.append(middle + (half + HALF_STREET_M) * slope)
        entry = np.maximum(*entries)
        block = (entry > 0) & (entry < np.minimum(*exits))
        wall, ground = np.where(block, entry, np.minimum(*bounds)), self.height_m / np.maximum(fall, 1e-9)
        hit = complex(x, y) + level * np.minimum(wall, ground)
        up_m = np.minimum(self.height_m - fall * wall, WALL_M)
        band_m = 60 + 10 * block + np.float32(20) * (hit.real > hit.imag)  # no two walls share their texture
        u, v = np.where(ground < wall, (hit.real, hit.imag), (hit.real + hit.imag, band_m + up_m))
        sky = (ground >= wall) & (up_m >= WALL_M)
        return (u * ~sky * TEXELS_A_METRE).astype(np.float32), (v * ~sky * TEXELS_A_METRE).astype(np.float32)
