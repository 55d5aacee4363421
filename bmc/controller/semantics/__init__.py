"""Runs of any length, and what a property asks of them. Nothing here searches or uses a solver."""
