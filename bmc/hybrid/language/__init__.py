"""From KeYmaera X text to terms, formulas and programs."""
