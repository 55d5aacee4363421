"""Numerical model checking on the listed states of a chain, with bounds that enclose every true value."""
