"""Properties of the linear system that the coefficients define, decided in exact arithmetic."""
