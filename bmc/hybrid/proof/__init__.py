"""Proving a hybrid program safe, or finding an unsafe run."""
