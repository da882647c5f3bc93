"""Running the viper functions of built `.mpy` files, for any architecture, as functions of CPython.

`firmware` loads a build. `runtime` stands in for MicroPython, with `objects` for its values and `mpy_files` for its
loader. `xtensa` and `unicorn_cores` execute the instructions, in a `memory` that they share with the runtime.
"""
