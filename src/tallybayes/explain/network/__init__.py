"""What a network has learned. Each of its tables has a feature, given its parents."""
