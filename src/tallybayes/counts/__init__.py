"""Counts are sums by class and slot. They add rows, merge, subtract, scale, and are stored."""
