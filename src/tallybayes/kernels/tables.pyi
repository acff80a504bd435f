from ..arrays import Codes, Reals

def fill_log_table(
    counts: Reals,
    alpha: Reals,
    groups: Codes,
    log_totals: Reals,
    scales: Reals,
    table: Reals,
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
