"""A part is the counts of some columns, and gives the term that they add to the scores."""
