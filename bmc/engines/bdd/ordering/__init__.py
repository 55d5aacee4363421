"""Choosing the order of the variables in a BDD."""
