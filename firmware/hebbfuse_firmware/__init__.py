"""What runs on the board."""

import sys


def unload(package: str, names: str, /) -> None:
    """Give back the heap of those of a package's modules that are loaded, once they have done their work."""
    for name in names.split():
        if sys.modules.pop(package + "." + name, None):
            delattr(sys.modules[package], name)
