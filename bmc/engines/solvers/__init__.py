"""The calls to SMT and SAT solvers."""
