"""Inductive invariants of any graph: guessed numerically here, and checked by a solver against `step`."""
