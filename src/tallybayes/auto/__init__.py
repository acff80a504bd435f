"""`AutoNB`'s model: a network of columns that depend on each other, its counts and its weights."""
