"""The meaning of a stochastic model and its formulas, with no compiler, for replay."""
