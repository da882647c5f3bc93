"""What machine code in a `.mpy` file of format 6.3 may assume of MicroPython: py/nativeglue.h and py/bc.h."""

CONTEXT_WORD = 1  # of a function object: its module
CONSTANTS_WORD = 3  # of a module: its constants, of which the first is the table of helpers

# Places in that table, mp_fun_table.
NONE = 0
FROM_OBJECT = 3
TO_OBJECT = 4
CHECK_ARGUMENTS = 44
DIVIDE = 46
MODULO = 47
HELPERS = 50

NATIVE_TYPES = {"int": 2, "ptr8": 5, "ptr16": 6, "ptr32": 7}  # as FROM_OBJECT and TO_OBJECT take them
