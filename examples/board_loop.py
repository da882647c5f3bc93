"""A flight loop on the installed sensors. Copy it to the board as main.py."""

import time

from hebbfuse_firmware.fusion import Fusion

fusion = Fusion(link=True)  # with the link, `hebbfuse record`, `flash` and `monitor` work while this runs
samples = 0
while True:
    if fusion.update():
        roll, pitch, yaw = fusion.estimator.euler_deg()
        fusion.sensors.throttle = 8000  # what your controller gives the motors, 0 to 32767
        samples += 1
        if samples % 100 == 0:
            print(f"roll {roll:.1f} pitch {pitch:.1f} yaw {yaw:.1f}")
    time.sleep_us(500)
