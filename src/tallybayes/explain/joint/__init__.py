"""Explain the part for all numbers jointly."""
