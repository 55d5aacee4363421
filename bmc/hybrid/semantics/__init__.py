"""Running a hybrid program in exact arithmetic without a solver, for replay."""
