"""Saved models: the file, what a sound one holds, and the migration of older formats."""
