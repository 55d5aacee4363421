"""Terms and formulas of real arithmetic, and their normal forms."""
