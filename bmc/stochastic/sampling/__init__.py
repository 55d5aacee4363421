"""Statistical model checking: drawing paths, and the tests that judge them."""
