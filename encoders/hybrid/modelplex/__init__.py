"""The formulas of ModelPlex monitors."""
