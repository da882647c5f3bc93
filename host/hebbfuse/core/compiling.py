"""Numba's compiler, with its results kept between runs wherever they can be."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def cached_jit(**options: Any) -> Callable[[Function], Function]:
    """As `njit(cache=True)`, which fails where both the install folder and the user's cache are read-only."""

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, **options)(function))
        except RuntimeError:
            return cast(Function, njit(**options)(function))

    return decorate
