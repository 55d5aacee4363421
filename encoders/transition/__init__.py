"""Symbolic transition systems, and the rewritings that engines apply to them."""
