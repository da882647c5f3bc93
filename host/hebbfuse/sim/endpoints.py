"""The virtual board's side of its serial port."""

import os
import select
import socket
from contextlib import suppress

WAIT_S = 0.1
STALL_S = 0.5  # like a USB port, give up on a host that is not reading


class Terminal:
    """A pseudo-terminal, which any serial program can open."""

    def __init__(self) -> None:
        import tty

        self._master, self._slave = os.openpty()  # the slave stays open, so that programs may come and go
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.name = os.ttyname(self._slave)

    def fileno(self) -> int:
        """The board's end, for a process that reads and writes it by itself."""
        return self._master

    def read(self) -> bytes:
        """What the host sent, or nothing after a short wait."""
        with suppress(BlockingIOError):
            if select.select([self._master], [], [], WAIT_S)[0]:
                return os.read(self._master, 4096)
        return b""

    def write(self, data: bytes) -> None:
        """Send bytes to the host."""
        while data and select.select([], [self._master], [], STALL_S)[1]:
            with suppress(BlockingIOError):
                data = data[os.write(self._master, data) :]

    def close(self) -> None:
        """Pull the cable."""
        os.close(self._master)
        os.close(self._slave)


class Socket:
    """A loopback socket for one host at a time, which pyserial and mpremote open by its URL."""

    def __init__(self) -> None:
        self._server = socket.create_server(("127.0.0.1", 0))
        self._client: socket.socket | None = None
        self.name = f"socket://127.0.0.1:{self._server.getsockname()[1]}"

    def read(self) -> bytes:
        """What the host sent, or nothing after a short wait."""
        if not select.select([self._client or self._server], [], [], WAIT_S)[0]:
            return b""
        if self._client is None:
            client = self._server.accept()[0]
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.settimeout(STALL_S)
            self._client = client
            return b""
        with suppress(OSError):
            if data := self._client.recv(4096):
                return data
        self._hang_up()
        return b""

    def write(self, data: bytes) -> None:
        """Send bytes to the host, if there is one."""
        with suppress(OSError):
            if client := self._client:
                client.sendall(data)

    def close(self) -> None:
        """Pull the cable."""
        self._hang_up()
        self._server.close()

    def _hang_up(self) -> None:
        if client := self._client:
            self._client = None
            client.close()
