"""Weights of evidence on few bins, joined from the levels of a network without parents."""
