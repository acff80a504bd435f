"""A network of columns that depend on each other, counted in contingency tables."""
