"""The estimator's input: one array('i') a sample. Every word but DT_US is clamped to 16 signed bits."""

DT_US = 0  # time since the last record
GYRO = 1  # x, y, z in the sensor's counts
ACCEL = 4
MAG = 7
FRESH = 10  # 1 when MAG holds a sample that no earlier record held
THROTTLE = 11  # throttle or current; a board gives 0 to 32767
TEMPERATURE = 12  # hundredths of a degree Celsius
SPEED = 13  # cm/s, from wheels, a pitot tube or a GPS
RECORD_WORDS = 14

SPEED_UNIT = 100
ABSENT = -32768  # THROTTLE, TEMPERATURE or SPEED is not known

# The counts of samples that arrive in physical units: ±2000 °/s, ±16 g and ±1638 µT.
STANDARD_GYRO_NRAD_S = 1065264
STANDARD_ACCEL_UM_S2 = 4788
STANDARD_MAG_PT = 50000
