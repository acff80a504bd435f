"""Tell a record's mistyped key from one that is just no column."""

import difflib
import functools
from typing import Any, NoReturn

# The likeness, by difflib, of two names of four letters that differ in one.
NEAR = 0.75
MAX_KEYS = 2**16


class Spelling(dict[Any, tuple[str, ...]]):
    """For any key, the names that it nearly spells. Each key is judged once."""

    def __init__(self, names: tuple[str, ...], others: tuple[str, ...]) -> None:
        """The `others` are not read, but are known, and so are no mistakes."""
        self.names, self.known = names, {*names, *others}

    def __missing__(self, key: Any) -> tuple[str, ...]:
        if len(self) >= MAX_KEYS:
            self.clear()
        text = key.decode(errors="replace") if isinstance(key, bytes) else key
        is_unknown = isinstance(text, str) and key not in self.known
        near = self[key] = self._near(text.casefold()) if is_unknown else ()
        return near

    def _near(self, key: str) -> tuple[str, ...]:
        matcher = difflib.SequenceMatcher(b=key)
        likeness: dict[str, float] = {}
        for name in self.names:
            matcher.set_seq1(name.casefold())
            if matcher.real_quick_ratio() < NEAR or (shared := matcher.quick_ratio()) < NEAR:
                continue
            # Two swapped letters cost a short name a third of its likeness.
            if (ratio := matcher.ratio()) >= (0.6 if shared == 1 else NEAR):
                likeness[name] = ratio
        return tuple(sorted(likeness, key=likeness.__getitem__, reverse=True))

    def refuse(self, key: Any, name: str, row: int) -> NoReturn:
        raise ValueError(
            f"Record {row} has the unknown key {key!r} and lacks {name!r}, which is spelled nearly "
            f"the same. Correct the key or, if the cell is really missing, add {name!r}: None."
        )


# Not kept with a model, whose cache every partial_fit empties.
spelling_of = functools.lru_cache(maxsize=64)(Spelling)
