"""What a real board's MicroPython gives the firmware and a desktop interpreter lacks.

These modules run inside the virtual board's own process, on MicroPython or CPython. Its stdin and stdout are the
serial console, and its stderr carries events to `hebbfuse.sim.virtual`.
"""
