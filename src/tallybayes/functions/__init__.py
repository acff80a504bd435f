"""The public functions that need no classifier of their own."""
