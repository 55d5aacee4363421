"""The checker of `ranges` certificates, which prove that a program's datapath has no fault, for all time.

A certificate gives a range for each delay, linear relations between delays, and ranges for some sums. The
induction is over samples and, within one, over nodes. Interval arithmetic and impulse responses confirm what
they can, and z3 must confirm the rest.

A checked node that is out of range is taken to saturate. That changes nothing before the first fault: where
its `when` does not hold it is on a branch that is not taken, and its value is dropped.
"""
