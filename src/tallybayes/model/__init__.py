"""A model apart from scikit-learn's protocol: its tally, and its prior plus weighted terms."""
