from ...arrays import Codes, Positions, Reals

def fill_log_shares(
    counts: Reals,
    alpha: Reals,
    groups: Codes,
    totals: Reals,
    n_levels: Positions,
    sign: float,
    table: Reals,
    zero_table: Reals | None,
    start: int,
    stop: int,
) -> None: ...
def fill_bit_table(
    totals: Reals,
    ones: Reals,
    marked: Reals,
    alpha_one: Reals,
    alpha_zero: Reals,
    table: Reals,
    start: int,
    stop: int,
) -> Reals: ...
def fill_complements(counts: Reals, out: Reals, start: int, stop: int) -> None: ...
