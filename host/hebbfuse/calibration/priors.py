"""What MEMS sensors' errors are usually like. Gains are fractions, turns radians, offsets m/s² and µT, delays s."""

from hebbfuse.calibration.trajectory.evidence import Prior

PRIORS = {
    "gyro scale": Prior(0.003, 0.015, 0.05, resolution=0.003, floor=0.002),
    "gyro gains": Prior(0.002, 0.015, 0.04, resolution=0.003, floor=0.002),
    "gyro shear": Prior(0.0015, 0.0015, 0.02, resolution=0.002, floor=0.0007),
    "accel scale": Prior(0.01, 0.02, 0.05, resolution=0.02),
    "accel gains": Prior(0.003, 0.012, 0.03, resolution=0.015),
    "accel shear": Prior(0.001, 0.001, 0.01, resolution=0.004),
    "accel turn": Prior(0.004, 0.004, 0.1, resolution=0.006),
    "accel offset": Prior(0.05, 0.25, 0.6, resolution=0.15),
    "accel delay": Prior(0.002, 0.002, 0.03, resolution=0.003),
    "mag gains": Prior(0.01, 0.06, 0.15, resolution=0.015, floor=0.01),
    "mag shear": Prior(0.007, 0.04, 0.1, resolution=0.01, floor=0.01),
    "mag turn": Prior(0.007, 0.007, 0.15, resolution=0.01, floor=0.01),
    "mag offset": Prior(0.5, 10.0, 30.0, resolution=1.0, floor=0.7),
    "mag delay": Prior(0.02, 0.02, 0.15, resolution=0.02),
}
ODD_TURN = Prior(0.03, 0.03, 0.3, resolution=0.02)  # of a compass that the survey found at an odd angle
MEASURED_SCALE = Prior(0.1, 0.1, 0.1, resolution=0.03)  # of a gyro whose unit came from the survey
