"""What the naive kinds have learned, written once per type of likelihood."""
