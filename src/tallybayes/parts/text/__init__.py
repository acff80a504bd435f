"""Raw text as sparse counts of its tokens: words, pairs of words, and triples of characters."""
