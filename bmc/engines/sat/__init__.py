"""Engines for finite systems as circuits.

`search` lets them take turns: `unrolling` for short runs and k-induction, `ic3`, and ABC if it is there. They
work on a `reduction` of the circuit, which `equivalences` shrinks as they go, in the clauses of `cnf`.
"""
