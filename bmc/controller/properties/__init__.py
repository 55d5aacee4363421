"""One module for each property of a controller: it combines the analyses and searches into a result."""
