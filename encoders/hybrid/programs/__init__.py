"""Symbolic execution of hybrid programs and their differential equations."""
