"""The naive kinds of column, together in one part because one pass over the rows serves all."""
