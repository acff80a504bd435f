"""What the tokens of a column of text have learned."""
