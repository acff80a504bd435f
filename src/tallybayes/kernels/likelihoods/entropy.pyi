from ...arrays import Positions, Reals

def fill_information(
    counts: Reals, offsets: Positions, out: Reals, start: int, stop: int
) -> None: ...
