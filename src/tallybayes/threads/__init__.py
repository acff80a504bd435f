"""Threaded work: `plan` cuts it into tasks, and `pool` runs them."""

from .pool import lock_for, parallel_map, run, thread_count

__all__ = ["lock_for", "parallel_map", "run", "thread_count"]
