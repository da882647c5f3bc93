"""The steps of learning, in order."""

from collections.abc import Callable, Sequence

from hebbfuse.calibration import calibrate
from hebbfuse.image import calibrated_image, sealed
from hebbfuse.learning.scales import choose_scales
from hebbfuse.log import Log
from hebbfuse.logs import check_learnable
from hebbfuse.model import Model
from hebbfuse_protocol import image, layout


def learn(
    logs: Log | Sequence[Log], hemisphere: str | None = None, progress: Callable[[str], None] = lambda step: None
) -> Model:
    logs = [logs] if isinstance(logs, Log) else list(logs)
    for log in logs:
        check_learnable(log)
    calibration = calibrate(logs, hemisphere)
    quantiser = choose_scales(logs, calibration)
    words = calibrated_image(calibration, quantiser)
    words[layout.SENSORS] = image.sensors_id(logs[0].sensors)
    return Model(
        sealed(words), quantiser, logs[0].sensors, calibration.findings, {"calibration": calibration.to_dict()}
    )
