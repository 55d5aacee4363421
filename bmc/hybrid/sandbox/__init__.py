"""Sandboxes: a controller monitor and a proved fallback, as Python or C."""
