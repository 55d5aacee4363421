"""Floating-point guesses at counterexamples and invariants. Nothing here is trusted: each is checked."""
