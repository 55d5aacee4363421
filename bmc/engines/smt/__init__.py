"""Model checking of a `System` by unrolling into a solver.

`checker` answers the questions. Each becomes "can this state be reached?", for which `search` takes the
engines of `bmc.engines.sat` if the system has only Booleans, bit-vectors and small arrays. Any other is
unrolled inside z3 (`theories`), and proved by k-induction or `spacer`.
"""
