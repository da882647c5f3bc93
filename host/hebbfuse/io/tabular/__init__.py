"""Delimited text: the one reader and the one writer."""

from hebbfuse.io.tabular.reader import TableStream, open_table, read_text_table
from hebbfuse.io.tabular.table import TextTable
from hebbfuse.io.tabular.writer import csv_header, csv_rows, open_output, write_text_table

__all__ = [
    "TableStream",
    "TextTable",
    "csv_header",
    "csv_rows",
    "open_output",
    "open_table",
    "read_text_table",
    "write_text_table",
]
