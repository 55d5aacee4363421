"""The limits that hold for every kind of model."""

MAX_NESTING = 10_000
