"""One source, run three ways: built for the board, compiled by numba, and emulated on Cortex-M cores."""
