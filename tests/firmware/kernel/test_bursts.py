"""Samples that are stamped on arrival come in bursts, as over Bluetooth or USB."""

from dataclasses import replace

import numpy as np
import pytest

from hebbfuse.sim.flight import simulate
from hebbfuse_protocol import output
from support.estimates import errors, flagged, track


@pytest.mark.parametrize("period_s", [0.016, 0.05])
def test_bursts_are_not_gaps(period_s):
    flight = simulate("robot", seconds=30)
    t_s = np.ceil(flight.log.t_s / period_s - 1e-6) * period_s
    t_s += 1e-4 * (np.arange(len(t_s)) - np.searchsorted(t_s, t_s))
    flight = replace(flight, log=replace(flight.log, t_s=t_s))
    attitude = track(flight)
    assert flagged(flight, attitude, output.GAP, 1) == 0
    assert errors(flight, attitude, 2).total_deg < 3
