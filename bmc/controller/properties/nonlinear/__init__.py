"""Properties of designs with limits: refuted by search, and proved by invariants."""
