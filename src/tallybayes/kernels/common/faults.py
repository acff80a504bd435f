"""What kernels raise. Their callers know the columns' names and turn these into messages."""

from typing import Any


class BadCell(Exception):
    """A value that its family refuses. Positions count from the start of the reader."""

    def __init__(self, reader: Any, row: int, column: int, value: float) -> None:
        self.reader, self.row, self.column, self.value = reader, row, column, value


class Outgrown(ValueError):
    """A value that the counts have no place for: in a dry run, or if X changes while it is read."""


class Unscorable(Exception):
    """A row whose score overflowed in every class."""

    def __init__(self, row: int) -> None:
        self.row = row


def malformed(fault: str) -> ValueError:
    return ValueError(
        f"X is a malformed sparse matrix: it has {fault}. Rebuild it from its data and coordinates."
    )
