"""Evaluating an SMV model and its formulas without a solver, for replay."""
