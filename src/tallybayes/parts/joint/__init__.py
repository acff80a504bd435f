"""The part for all numbers jointly: their sums and sums of products by class."""
