"""A text part's counts, for texts that have any number of labels."""
