"""Learn the weights of a model whose texts have any number of labels."""
