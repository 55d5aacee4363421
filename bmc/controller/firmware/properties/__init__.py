"""What each property of a program asks, and how it is decided."""
