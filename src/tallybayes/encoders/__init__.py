"""Encoders turn columns into reals, bits or levels, and say where each is counted."""
