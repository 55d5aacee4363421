"""The readers of AIGER and BTOR2, and the names that both give to signals and properties."""
