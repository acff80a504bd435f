"""What a model has learned and why it decides, written once per type of term."""
