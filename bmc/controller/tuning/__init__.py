"""The search behind `bmc tune`."""
