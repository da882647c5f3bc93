"""Reading the logs that people have, and writing hebbfuse's own."""

from hebbfuse.logs.attitude_file import write_attitude
from hebbfuse.logs.in_memory import from_arrays
from hebbfuse.logs.own_csv import LogWriter, write_log
from hebbfuse.logs.reading import read_log, stream_log
from hebbfuse.logs.summary import describe

__all__ = ["LogWriter", "describe", "from_arrays", "read_log", "stream_log", "write_attitude", "write_log"]
