"""Files, the terminal and delimited text, with no knowledge of sensors."""
