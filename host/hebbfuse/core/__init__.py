"""What every other part stands on: errors, array types, rotations, frames, units, `Log` and `Attitude`."""
