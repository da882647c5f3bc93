"""The status flags, as the dashboard and the web page show them."""

SHOWN_AS_MOTION = ("travelling", "learned_motion")
HARMLESS = {
    "starting": "The estimator is finding the vertical.",
    "at_rest": "The vehicle is at rest.",
    "no_compass": "There is no compass, so the heading is relative.",
    "blank_model": "No model has been flashed, so the blank one runs.",
    "aligned": "The angles are in the vehicle's axes.",
    "recording": "The board is recording into its own store.",
}
FAULTS = {
    "mag_disturbed": "The magnetic field is disturbed, so the gyro carries the heading.",
    "gyro_clipped": "The gyro has just been at full scale.",
    "accel_clipped": "The accelerometer has just been at full scale.",
    "gap": "Samples have just been lost.",
    "gyro_dead": "The gyro's values have stuck.",
    "accel_dead": "The accelerometer's values have stuck.",
    "mag_dead": "The compass's values have stuck.",
    "no_speed": "The model reads a speed, which is missing, stuck or absurd.",
    "no_imu": "The IMU is silent. Check its wiring.",
    "passed_over": "The flashed tables are damaged or for other sensors, so the blank model runs.",
    "no_throttle": "The model reads a throttle, and there is none.",
    "no_temperature": "The model reads a temperature, and there is none.",
    "saved_damaged": "The saved alignment cannot be read. Set it and save it again.",
}
