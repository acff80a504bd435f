"""Columns that hold more than plain numbers or categories, and how to tell them."""
