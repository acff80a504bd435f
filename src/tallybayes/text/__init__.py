"""Raw text: sparse counts of its terms, their weights, and the model that `TextNB` wraps."""
