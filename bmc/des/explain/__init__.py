"""Findings in the user's terms: sentences, traces and diagrams."""
