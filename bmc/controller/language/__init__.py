"""From a file's variables to a `Controller`, and the readers of the files that are not scripts."""
