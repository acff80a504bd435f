"""What a model has learned and why it decides, for a tally of any parts."""
