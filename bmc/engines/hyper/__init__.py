"""HyperLTL with any quantifier prefix. `checker` is the way in.

The *outer* runs are those of the first block of quantifiers, and the *inner* runs those of the next. Inner
runs that satisfy the matrix together with some outer runs are a *partner* of those.

With SMT, `refinement` evaluates the bounded semantics, and `unbounded` draws from it what is true of infinite
traces. With BDDs, `inclusion` runs the subset construction over an `inner_block`, determinising with `safra`
where that has eventualities, and `simulation` looks for a strategy where the data are too wide for that.
"""
