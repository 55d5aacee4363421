"""Running a monitor over a CSV log."""
