"""Many checks in one call: lists of files, sweeps of a parameter, and the regression suite."""
