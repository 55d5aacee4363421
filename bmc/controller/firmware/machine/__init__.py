"""An interpreter of LLVM IR, whose numbers may be symbolic and whose branches are merged."""
