"""How a model file starts. The readers of logs ask too, and should not have to load the model's code for that."""

MAGIC = b"hebbfuse"


def starts_as_model(head: bytes) -> bool:
    """MAGIC, then a small version in four bytes. A text file may start with the same word."""
    return head.startswith(MAGIC) and not any(head[len(MAGIC) + 1 : len(MAGIC) + 4])
