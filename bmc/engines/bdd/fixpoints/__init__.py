"""Searches over a machine that know no logic: for its reachable states, for paths, and for fair cycles."""
