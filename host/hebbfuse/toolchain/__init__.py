"""One viper source, compiled for each board and for this computer.

sources -> inlining -> flattening -> ir -> codegen -> board_code (Cortex-M, RISC-V) or native (this computer)
                    |                   -> viper/ -> mpy-cross (Xtensa, which LLVM lacks)
                    -> stripping -> renaming -> mpy-cross (modules that use Python's objects)
"""
