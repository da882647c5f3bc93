"""Chip models by name, wired to a board."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .bosch import Bmi270
from .compasses import Hmc5883l, Ist8310, Lis3mdl, Mmc5603, Qmc5883l, Qmc5883p
from .invensense import Icm20602, Icm20689, Icm20948, Icm42688p, Icm45686, Mpu6050, Mpu6050Clone, Mpu6500, Mpu9250
from .machine import MachineModule
from .st import Lsm6ds3, Lsm6ds3trc, Lsm6dso, Lsm6dsv, Lsm6dsv32x

if TYPE_CHECKING:
    from collections.abc import Callable

    from .source import Source

_INVENSENSE = (Icm42688p, Icm45686, Mpu6050, Mpu6050Clone, Mpu6500, Mpu9250, Icm20602, Icm20689, Icm20948)
_OTHERS = (Lsm6dso, Lsm6dsv, Lsm6dsv32x, Lsm6ds3trc, Lsm6ds3, Bmi270)
IMUS = {kind.name: kind for kind in _INVENSENSE + _OTHERS}
COMPASSES = {kind.name: kind for kind in (Qmc5883l, Qmc5883p, Ist8310, Hmc5883l, Lis3mdl, Mmc5603)}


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
