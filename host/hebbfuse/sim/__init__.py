"""Simulated flights, chips and boards. This file imports nothing, since MicroPython loads parts of the package."""
