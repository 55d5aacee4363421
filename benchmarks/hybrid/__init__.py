"""Measurements of hybrid programs, their monitors and their sandboxes."""
