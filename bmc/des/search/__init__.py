"""Searches over pairs of states and over state estimates."""
