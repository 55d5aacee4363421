"""From PRISM text to a model and its properties."""
