"""Measurements of controllers: scripts, tuning, emitted C and firmware."""
