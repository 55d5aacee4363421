"""Results in the engineer's terms: runs, numbers, pictures and advice."""
