"""Recording on the board. None of this is loaded until it is used."""
