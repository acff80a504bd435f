"""A model apart from scikit-learn's protocol: classes and families, counted, merged and scored."""
