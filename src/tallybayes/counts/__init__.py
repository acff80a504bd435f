"""Counts are sums by class and slot. They add rows, merge, and are stored."""
