"""Delimited text: the one reader and the one writer."""

from hebbfuse.io.tabular.reader import TableStream, open_table, read_table
from hebbfuse.io.tabular.table import Table
from hebbfuse.io.tabular.writer import csv_header, csv_rows, open_output, write_table

__all__ = ["Table", "TableStream", "csv_header", "csv_rows", "open_output", "open_table", "read_table", "write_table"]
