"""MicroPython's console: the raw REPL with raw paste, as mpremote uses them, and a prompt of single lines."""

import sys
from typing import Any

from . import events

CTRL_A, CTRL_B, CTRL_C, CTRL_D, CTRL_E = b"\x01", b"\x02", b"\x03", b"\x04", b"\x05"
RAW_BANNER = b"raw REPL; CTRL-B to exit\r\n"
BANNER = b"MicroPython on the hebbfuse virtual board\r\n"
PASTE_WINDOW = 4096


class Repl:
    """Runs what arrives on the console. Each mode's method returns the next mode."""

    def __init__(self) -> None:
        self.names: dict[str, Any] = {"__name__": "__main__"}
        self.write: Any = sys.stdout.buffer.write

    def serve(self, mode: str) -> None:
        """Alternate between the two modes until the console closes."""
        while True:
            mode = self._raw() if mode == events.RAW else self._friendly()

    def run(self, source: Any, name: str = "<stdin>", kind: str = "exec", between: bytes = b"") -> None:
        """Execute code with Ctrl-C on. `between` parts its output from its traceback."""
        failure = None
        events.tell(events.INTERRUPT, 1)
        try:
            exec(compile(source, name, kind), self.names)
        except SystemExit:
            pass
        except BaseException as error:
            failure = error
        events.tell(events.INTERRUPT, 0)
        self.write(between)
        if failure is not None:
            sys.print_exception(failure)  # type: ignore[attr-defined]

    def _key(self) -> bytes:
        return sys.stdin.buffer.read(1) or sys.exit()

    def _friendly(self) -> str:
        self.write(BANNER + b">>> ")
        line = b""
        while True:
            key = self._key()
            if key == CTRL_A:
                return events.RAW
            if key == CTRL_D and not line:
                self.write(b"\r\nMPY: soft reboot\r\n")
                events.reset()
            elif key in (b"\r", CTRL_B, CTRL_C):
                self.write(b"\r\n")
                if key == b"\r" and line:
                    self.run(line + b"\n", kind="single")
                line = b""
                self.write(b">>> ")
            elif key in (b"\x08", b"\x7f"):
                self.write(b"\x08 \x08" if line else b"")
                line = line[:-1]
            elif b" " <= key < b"\x7f":
                line += key
                self.write(key)

    def _raw(self) -> str:
        self.write(RAW_BANNER + b">")
        code = bytearray()
        while True:
            key = self._key()
            if key == CTRL_A and code == CTRL_E + b"A":
                self._finish(self._paste())
            elif key == CTRL_A:
                self.write(RAW_BANNER + b">")
            elif key == CTRL_B:
                self.write(b"\r\n")
                return events.FRIENDLY
            elif key == CTRL_D:
                self.write(b"OK")
                if not code:
                    self.write(b"\r\nMPY: soft reboot\r\n")
                    events.reset(events.RAW)
                self._finish(code)
            elif key != CTRL_C:
                code.extend(key)
                continue
            code = bytearray()

    def _paste(self) -> bytearray:
        self.write(b"R\x01" + PASTE_WINDOW.to_bytes(2, "little"))
        code = bytearray()
        while True:
            key = self._key()
            if key in (CTRL_C, CTRL_D):
                self.write(CTRL_D)
                return code if key == CTRL_D else bytearray()
            code.extend(key)
            if not len(code) % PASTE_WINDOW:
                self.write(CTRL_A)

    def _finish(self, code: bytearray) -> None:
        self.run(bytes(code), between=CTRL_D)
        self.write(CTRL_D + b">")
