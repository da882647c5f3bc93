"""Talking to a board, real or virtual."""

from hebbfuse.board.client import Board
from hebbfuse.board.connection import LinkLost
from hebbfuse.board.info import Info
from hebbfuse.board.telemetry import SampleBatch, Telemetry

__all__ = ["Board", "Info", "LinkLost", "SampleBatch", "Telemetry"]
