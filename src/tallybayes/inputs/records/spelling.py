"""Tell a name that is written in another style from one that is just no column."""

import functools
import re
from typing import Any, NoReturn

from ..columns import plain_name

# Keys may be ever new, such as the numbers of requests.
MAX_KEYS = 2**16
# A dot or a dash before the first word may be part of a number.
_SEPARATORS = re.compile(r"[\s_]|(?<=\w)[-.]")


def folded(name: Any) -> str:
    """The name as text, without letter case or separators: "isnew" for "is_new" and "isNew"."""
    text = name.decode(errors="replace") if isinstance(name, bytes) else str(plain_name(name))
    return _SEPARATORS.sub("", text).casefold()


class Spelling(dict[Any, tuple[Any, ...]]):
    """For any key, the names that it is another spelling of. Each key is judged once."""

    def __init__(self, names: tuple[Any, ...], others: tuple[Any, ...]) -> None:
        """The `others` are not read, but are known, and so are no mistakes."""
        self.names, self.known = names, {*names, *others}

    @functools.cached_property
    def _by_folded(self) -> dict[str, list[Any]]:
        alike: dict[str, list[Any]] = {}
        for name in self.names:
            alike.setdefault(folded(name), []).append(name)
        return alike

    def __missing__(self, key: Any) -> tuple[Any, ...]:
        if len(self) >= MAX_KEYS:
            self.clear()
        meant = () if key in self.known else tuple(self._by_folded.get(folded(key), ()))
        self[key] = meant
        return meant

    def refuse(self, key: Any, name: Any, row: int) -> NoReturn:
        raise ValueError(
            f"Record {row} has the unknown key {key!r} and lacks {name!r}, which is spelled nearly "
            f"the same. Correct the key or, if the cell is really missing, add {name!r}: None."
        )


# Not kept with a model, whose cache every partial_fit empties.
spelling_of = functools.lru_cache(maxsize=64)(Spelling)
