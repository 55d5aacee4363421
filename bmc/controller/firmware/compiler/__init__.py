"""From C and C++ to LLVM IR, by clang. Only `gather` imports this: replay needs no compiler."""
