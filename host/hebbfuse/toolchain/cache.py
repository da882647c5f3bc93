"""Build products kept between runs, under a hash of everything that they were made from."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from platformdirs import user_cache_path

from hebbfuse.core import waiting
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import atomic_path
from hebbfuse_firmware import viper

_DIGEST_BYTES = hashlib.sha256().digest_size


def cached(settings: str, files: Iterable[Path], make: Callable[[], bytes], what: str = "the firmware") -> bytes:
    """What `make` gives for these settings and files. A damaged or unwritable cache costs only time.

    `what` names the product to a person who waits for it.
    """
    key = hashlib.sha256(settings.encode())
    for file in [*sorted(Path(__file__).parent.rglob("*.py")), Path(viper.__file__), *files]:
        key.update(hashlib.sha256(file.read_bytes()).digest())
    path = user_cache_path("hebbfuse") / "build" / key.hexdigest()[:32]
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST_BYTES] == hashlib.sha256(stored[_DIGEST_BYTES:]).digest():
            return stored[_DIGEST_BYTES:]
    with waiting.compiling(what):
        product = make()
    with contextlib.suppress(OSError, HebbfuseError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            scratch.write_bytes(hashlib.sha256(product).digest() + product)
    return product
