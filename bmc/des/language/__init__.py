"""The file formats of automata."""
