"""Searches for `ranges` certificates.

Nothing here is trusted: `bmc.certificates.ranges` checks the result.
"""
