"""The options of the commands that can show their attitude in a browser."""

import argparse

LAST_PORT = 0xFFFF
HINT = "open that address in a browser; Ctrl-C stops"


def add(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--web", action="store_true", help="show it in a browser on this computer, at the URL printed")
    parser.add_argument("--web-port", type=_port, metavar="N", help="as --web, on this port (default: a free one)")


def wanted(args: argparse.Namespace) -> bool:
    return args.web or args.web_port is not None


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= LAST_PORT):
        raise argparse.ArgumentTypeError(f"a port is a number up to {LAST_PORT}, such as 8000, not {text!r}")
    return int(text)
