"""Searches for the inputs that break a controller, and for the formats that fit it."""
