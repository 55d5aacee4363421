"""Hardware: sequential circuits in AIGER and BTOR2 files."""
