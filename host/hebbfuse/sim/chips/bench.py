"""Chip models by name, wired to a board."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .compasses import Hmc5883l, Ist8310, Lis3mdl, Qmc5883l, Qmc5883p
from .imus import Icm20948, Icm42688p, Lsm6ds3, Lsm6ds3trc, Lsm6dso, Mpu6050, Mpu6500, Mpu9250
from .machine import MachineModule

if TYPE_CHECKING:
    from collections.abc import Callable

    from .source import Source

IMUS = {kind.name: kind for kind in (Icm42688p, Mpu6050, Mpu6500, Mpu9250, Icm20948, Lsm6dso, Lsm6ds3trc, Lsm6ds3)}
COMPASSES = {kind.name: kind for kind in (Qmc5883l, Qmc5883p, Ist8310, Hmc5883l, Lis3mdl)}


def build(
    now_us: Callable[[], int],
    source: Source,
    imu: str | None = "ICM-42688-P",
    compass: str | None = "QMC5883L",
    spi: bool = False,
) -> MachineModule:
    """A board with these chips. An MPU-9250 or ICM-20948 brings its own compass as well."""
    return MachineModule(
        now_us, source, IMUS[imu](source) if imu else None, COMPASSES[compass](source) if compass else None, spi
    )
