"""Exact algebra on poles, zeros and ranks."""
