"""A closed port is free at once."""

import os

import pytest

from hebbfuse.board.connection import close_port, open_port
from hebbfuse.sim.endpoints import Terminal


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_copy_of_the_descriptor_does_not_keep_the_lock():
    terminal = Terminal()
    port = open_port(terminal.name)
    copy = os.dup(port.fileno())  # as a forked child has, until it starts its program
    try:
        close_port(port)
        again = open_port(terminal.name)
        assert again.is_open
        close_port(again)
    finally:
        os.close(copy)
        terminal.close()
