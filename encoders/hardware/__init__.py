"""Sequential circuits as AIGER and BTOR2 describe them: their data, their meaning and their formulas."""
