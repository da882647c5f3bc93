import numpy as np
import pytest

from hebbfuse.core import rotations
from hebbfuse.core.accuracy import errors


@pytest.mark.parametrize(
    ("rotvec_deg", "expected"), [((3, 4, 0), (5, 5, 0, 5, 0)), ((0, 0, -170), (170, 0, 170, 0, -170))]
)
def test_each_measure_sees_its_part(rotvec_deg, expected):
    truth = rotations.from_rotvec(np.random.default_rng(0).normal(size=(100, 3)))
    found = errors(-rotations.multiply(rotations.from_rotvec(np.radians(rotvec_deg)), truth), truth)
    measures = (found.total_deg, found.inclination_deg, found.heading_deg, found.relative_deg, found.offset_deg)
    assert measures == pytest.approx(expected, abs=1e-6)
