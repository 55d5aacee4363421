"""Searches that hold sets of states of a composition as binary decision diagrams."""
