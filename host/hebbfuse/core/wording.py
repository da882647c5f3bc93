"""Phrases made fit to show."""


def sentence(phrase: str) -> str:
    """With a capital and a full stop. Unlike `str.capitalize`, it leaves names such as IMU as they are."""
    return f"{phrase[:1].upper()}{phrase[1:]}."
