"""Leave-one-out and tuning for the plain classifiers, whose one part is the naive one."""
