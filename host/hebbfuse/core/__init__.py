"""What every other part stands on: errors, array types, rotations, frames and gravity, `Log` and `Attitude`."""
