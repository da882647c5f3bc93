"""What the host and the board agree on: samples, outputs, the table image and the wire."""
