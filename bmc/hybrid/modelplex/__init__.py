"""Monitors: deriving and proving them, test cases, and code."""
