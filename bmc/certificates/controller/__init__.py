"""Checkers for the proofs about a controller. What the controller means comes from `step` alone."""
