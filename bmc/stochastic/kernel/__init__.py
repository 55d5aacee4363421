"""A model compiled through LLVM, to follow several paths, or expand several states, side by side."""
