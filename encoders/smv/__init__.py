"""The meaning of a flat SMV model: its types, its expressions and its transition system."""
