"""Symbolic model checking with binary decision diagrams.

`checker` answers questions about a `System`. Beneath it, `space` holds the diagrams, `relation` takes images,
and `fixpoints` finds paths and cycles; these know no logic, and serve other engines too.
"""
