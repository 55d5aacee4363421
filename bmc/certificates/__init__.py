"""Small checkers that confirm a proof against its model, and trust nothing of the analysis that found it."""
