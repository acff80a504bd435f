"""What a model has learned and why it decides, written once per shape of term."""
