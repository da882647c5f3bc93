"""Failures that are not bugs."""

import importlib
from types import ModuleType


class HebbfuseError(Exception):
    """Bad input or a missing part. The message says what is wrong and what to do."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HebbfuseError(
            f'this needs the "{extra}" extra ({error}). In your hebbfuse checkout, run: pip install ".[{extra}]"'
        ) from error
