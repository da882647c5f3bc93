"""Numba's compiler, with its results kept between runs wherever they can be."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.core.serialize import dumps

from hebbfuse.core import waiting

Function = TypeVar("Function", bound=Callable[..., Any])


def cached_jit(**options: Any) -> Callable[[Function], Function]:
    """As `njit(cache=True)`, but a damaged or unwritable cache costs only time."""

    def decorate(function: Function) -> Function:
        try:
            compiled: Any = njit(cache=True, **options)(function)
        except RuntimeError:  # both the install folder and the user's cache are read-only
            return cast(Function, njit(**options)(function))
        with suppress(AttributeError):  # NUMBA_DISABLE_JIT leaves a plain function
            compiled._cache._cache_file = _CheckedFiles(compiled._cache._cache_file)
        return cast(Function, compiled)

    return decorate


class _Waits(event.Listener):
    """Tells of each compilation. Numba makes one at a time, though one may need others."""

    def __init__(self) -> None:
        self._open: list[AbstractContextManager[object]] = []

    def on_start(self, _: object) -> None:
        self._open.append(waiting.compiling("numerical routines"))
        self._open[-1].__enter__()

    def on_end(self, _: object) -> None:
        self._open.pop().__exit__(None, None, None)


event.register("numba:compile", _Waits())


class _CheckedFiles:
    """One function's cache files, with a checksum. Numba has none, and would run whatever machine code it finds."""

    def __init__(self, files: Any) -> None:
        self._files = files

    def load(self, key: object) -> object:
        try:
            if (entry := self._files.load(key)) is None:
                return None
            stored_key, digest, code = entry
            if stored_key == key and digest == hashlib.sha256(code).digest():
                return pickle.loads(code)
        except Exception:  # a damaged pickle can raise anything
            self.flush()
        return None

    def save(self, key: object, data: object) -> None:
        code = dumps(data)
        with suppress(Exception):  # saving reads the index too
            self._files.save(key, (key, hashlib.sha256(code).digest(), code))

    def flush(self) -> None:
        with suppress(OSError):
            self._files.flush()
