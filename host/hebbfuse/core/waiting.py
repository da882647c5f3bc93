"""The waits of a first run, which a command may show. The library itself prints nothing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# Whatever compiles does so inside `with waiting.compiling(what)`. A program may put its own function here.
compiling: Callable[[str], AbstractContextManager[object]] = nullcontext
