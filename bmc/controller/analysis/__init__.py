"""Fast numerical bounds on what a datapath can do."""
