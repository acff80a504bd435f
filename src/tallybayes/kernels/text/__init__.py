"""Cut texts into tokens, and count and score those."""
