"""A model and a path formula, compiled through LLVM to a loop that runs several paths side by side."""
