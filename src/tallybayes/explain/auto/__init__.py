"""The same for `AutoNB`, whose terms are links: a feature given the class and its parents."""
