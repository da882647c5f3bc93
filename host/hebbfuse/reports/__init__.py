"""What was learned, for a person: in words, in figures and as self-contained HTML pages."""
