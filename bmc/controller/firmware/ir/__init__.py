"""The text of LLVM IR as data: types, instructions, debug information and places in the source."""
