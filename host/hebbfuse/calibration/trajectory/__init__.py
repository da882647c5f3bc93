"""The fit behind calibration and smoothing: one attitude trajectory that explains every sensor over a whole log.

The log is cut into steps of about 0.2 s between knots. `strapdown` integrates the samples of each step, `equations`
says what the steps imply for the knots and the sensors' constants, `chain` solves that in linear time, and `noise`
learns how far each equation can be trusted. `fit` repeats the four. `start` begins a fit with the claims about motion
that the log bears out: `cruise`, `rotor` and `speed`.
"""
