"""From a compiled program to a datapath: its entry points, its settings, its inputs and its state."""
