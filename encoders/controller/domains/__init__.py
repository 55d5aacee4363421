"""The domains of `step` that stand for many runs at once: intervals, affine forms and solver terms."""
