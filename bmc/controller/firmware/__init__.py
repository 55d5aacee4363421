"""Controllers written in C and C++: the step function is compiled, and interpreted into a datapath."""
