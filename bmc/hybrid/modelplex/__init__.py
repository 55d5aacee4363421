"""Deriving runtime monitors and sandboxes, and writing them as code."""
