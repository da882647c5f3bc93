"""Register-level models of the sensor chips and their buses. They run on CPython and on MicroPython.

They are written from the chips' register maps, and share nothing with the drivers that they test.
"""
