"""Results in the terms of the source: its lines, expressions and variables."""
