"""From SMV text to a flat, typed model."""
