"""Searches that visit the states of one automaton one by one."""
