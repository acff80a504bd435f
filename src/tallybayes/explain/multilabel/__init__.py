"""What the tokens say of each of several labels, against its absence."""
