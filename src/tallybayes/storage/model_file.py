"""The saved-model container: a NumPy .npz archive of plain arrays and one JSON header.

Nothing here runs code from a file. docs/saving.md describes the format.
"""

import contextlib
import datetime
import errno
import io
import json
import math
import os
import secrets
import shutil
import stat
import zipfile
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO
from uuid import UUID

import numpy as np

from ..families.priors import Beta, Dirichlet
from ..inputs.cells import plain
from ..limits import MAX_CELLS

FORMAT = "tallybayes"
FORMAT_VERSION = 3
HEADER = "header"
# A Gaussian tally has six float64 values a cell.
MAX_ARRAY_BYTES = 6 * 8 * MAX_CELLS


def _read_interval(parts: list[Any]) -> Any:
    import pandas as pd

    # An index turns Python's times into the pandas ones that an interval needs.
    return pd.IntervalIndex.from_breaks(parts[:2], closed=parts[2])[0]


def _read_period(parts: list[Any]) -> Any:
    import pandas as pd

    return pd.Period(*parts)


# The types that JSON lacks, by their name in lower case: how to write one, and how to read it back.
TAGGED: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float.__repr__, float),
    "tuple": (list, tuple),
    "dict": (lambda value: [list(item) for item in value.items()], dict),
    "bytes": (bytes.hex, bytes.fromhex),
    "decimal": (str, Decimal),
    "uuid": (str, UUID),
    "datetime": (datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (
        lambda value: [value.days, value.seconds, value.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "datetime64": (str, np.datetime64),
    "timedelta64": (
        lambda value: [int(value.astype(np.int64)), np.datetime_data(value.dtype)[0]],
        lambda parts: np.timedelta64(*parts),
    ),
    "interval": (lambda value: [value.left, value.right, value.closed], _read_interval),
    "period": (lambda value: [value.start_time, value.freqstr], _read_period),
    "beta": (lambda prior: [prior.a, prior.b], lambda parts: Beta(*parts)),
    "dirichlet": (lambda prior: prior.concentration, Dirichlet),
    "ndarray": (np.ndarray.tolist, np.array),
}


def _to_json(value: Any) -> Any:
    if isinstance(value, np.floating):
        value = float(value)
    elif isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if (
        value is None
        or isinstance(value, int | str)
        or (isinstance(value, float) and math.isfinite(value))
    ):
        return value
    if isinstance(value, list | range):
        return [_to_json(item) for item in value]
    if isinstance(value, Mapping):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: _to_json(item) for key, item in value.items()}
        value = dict(value)
    if isinstance(value, datetime.datetime | datetime.timedelta):
        value = plain(value)
    for tag in (cls.__name__.lower() for cls in type(value).__mro__):
        if tag in TAGGED:
            return {f"${tag}": _to_json(TAGGED[tag][0](value))}
    if hasattr(value, "__array__"):
        return _to_json(np.asarray(value))
    raise TypeError(
        f"The {type(value).__name__} value {value!r} cannot be saved without pickle. Use text, "
        "numbers, dates or times as labels and levels, or pickle the model."
    )


def _from_json(members: dict[str, Any]) -> Any:
    key = next(iter(members), "")
    return TAGGED[key[1:]][1](members[key]) if key.startswith("$") else members


def _is_file_object(place: Any, method: str) -> bool:
    return not isinstance(place, os.PathLike) and hasattr(place, method)


def _text_mode(mode: str) -> TypeError:
    return TypeError(
        f"The file is open in text mode, but a model is binary. Open it with mode {mode!r}, or use "
        "io.BytesIO."
    )


def name_of(place: Any) -> object:
    """What messages call a path or a file object."""
    if not _is_file_object(place, "read"):
        return place
    return name if isinstance(name := getattr(place, "name", None), str) else "The file"


def _write_into(file: Any, members: dict[str, Any]) -> None:
    try:
        file.write(b"")
    except TypeError:
        raise _text_mode("wb") from None
    # An archive is written by seeking back, which a file may refuse or only pretend to do.
    np.savez(content := io.BytesIO(), **members)
    if not isinstance(file, io.RawIOBase):
        file.write(content.getvalue())
    else:
        # Without a buffer, a file may take only a part.
        rest = content.getbuffer()
        while rest:
            if not (n_written := file.write(rest)):
                raise BlockingIOError(errno.EAGAIN, "The file takes no more bytes")
            rest = rest[n_written:]
    if hasattr(file, "flush"):
        file.flush()


def write_model(path: Any, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """`path` may be a binary file object."""
    objects = {name: array.tolist() for name, array in arrays.items() if array.dtype == object}
    header = {"format": FORMAT, "version": FORMAT_VERSION, **header, "objects": objects}
    members: dict[str, Any] = {name: array for name, array in arrays.items() if name not in objects}
    text = json.dumps(_to_json(header), allow_nan=False)
    members[HEADER] = np.frombuffer(text.encode(), dtype=np.uint8)
    if _is_file_object(path, "write"):
        _write_into(path, members)
        return
    try:
        # Opened but not emptied, so that the system says whether it may be written.
        with open(os.open(path, os.O_WRONLY | getattr(os, "O_BINARY", 0)), "wb") as file:
            old = os.fstat(file.fileno())
            if not stat.S_ISREG(old.st_mode):
                _write_into(file, members)
                return
    except FileNotFoundError:
        old = None
    if old and not old.st_mode & 0o222:  # the system lets root write anything
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
    # Through a link, it is the file behind it that is replaced.
    _replace(Path(os.path.realpath(path)), old, members)


def _replace(target: Path, old: os.stat_result | None, members: dict[str, Any]) -> None:
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x+b") as file:
            if old:
                shutil.copystat(target, draft)
            np.savez(file, **members)
            _sync(file)
            if old and not _takes_owner(file, old):
                # Only root may give a file away. The finished draft shows that there is room.
                file.seek(0)
                with target.open("r+b") as kept:
                    shutil.copyfileobj(file, kept)
                    kept.truncate()
                    _sync(kept)
                return
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _takes_owner(file: BinaryIO, old: os.stat_result) -> bool:
    new = os.fstat(file.fileno())
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.fchown(file.fileno(), old.st_uid, old.st_gid)
        except OSError:
            return False
    return True


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """Until then, a power cut can undo the renaming."""
    # Windows opens no folder, and neither does a user who may only write to it.
    with contextlib.suppress(PermissionError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot
                raise
        finally:
            os.close(handle)


class Refusal(ValueError):
    """A file that cannot be loaded, with the reason."""


def read_model(path: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """`path` may be a binary file object, which is read from where it stands to its end."""
    if not _is_file_object(path, "read"):
        with open(path, "rb") as file:
            start = _read_start(file, path)
            return _read_file(file if file.seekable() else io.BytesIO(start + file.read()), path)
    if isinstance(path.read(0), str):
        raise _text_mode("rb")
    if not (start := _read_start(path, name := name_of(path))):
        raise Refusal(f"{name} is empty, or stands at its end. After save, rewind it with seek(0).")
    return _read_file(io.BytesIO(start + path.read()), name)


def _read_start(file: BinaryIO, path: object) -> bytes:
    if not b"PK\x03\x04".startswith(start := file.read(4)):
        raise Refusal(f"{path} is not a tallybayes model. It was not written by save.")
    return start


def _read_file(file: BinaryIO, path: object) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with zipfile.ZipFile(file) as archive:
            return _read_archive(archive, file.seek(0, os.SEEK_END), path)
    except Refusal, ImportError, MemoryError:
        raise
    except Exception as error:
        # Broken archives and JSON raise a dozen different types, and all mean the same.
        raise Refusal(
            f"{path} is damaged or cut short: {error!r}. Restore it from a copy."
        ) from error


def _read_archive(
    archive: zipfile.ZipFile, file_size: int, path: object
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    if HEADER not in members:
        raise Refusal(f"{path} is not a tallybayes model, or is damaged: it has no header.")
    # An archive is read from its end, so of several in a row the last would pass for the first.
    if min(member.header_offset for member in members.values()) > 0:
        raise Refusal(f"{path} is damaged, or holds several models. Save each to its own file.")
    if any(member.file_size > MAX_ARRAY_BYTES for member in members.values()):
        raise Refusal(f"{path} declares an array past the table limit of {MAX_CELLS:,} cells.")
    # Members are stored uncompressed, so reading never takes more memory than the file's size.
    if any(m.compress_type or m.compress_size != m.file_size for m in members.values()):
        raise ValueError("a member is compressed")
    if sum(member.file_size for member in members.values()) > file_size:
        raise ValueError("its members are larger than the file")
    header = json.loads(
        _read_array(archive, members.pop(HEADER), path).tobytes(), object_hook=_from_json
    )
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise Refusal(f"{path} is not a tallybayes model. It was not written by save.")
    if header["version"] > FORMAT_VERSION:
        raise Refusal(
            f"{path} has format version {header['version']}, which is newer than the "
            f"{FORMAT_VERSION} that this release reads. Upgrade tallybayes."
        )
    if header["version"] not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"there is no format version {header['version']}")
    arrays = {name: _read_array(archive, member, path) for name, member in members.items()}
    return header, arrays | {
        name: np.fromiter(values, object) for name, values in header["objects"].items()
    }


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: object) -> np.ndarray:
    """Unlike `np.load`, allocate only what the member really holds."""
    content = archive.read(member)
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{member.filename} has an unknown layout")
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize > MAX_ARRAY_BYTES:
        raise Refusal(f"{path} declares an array past the table limit of {MAX_CELLS:,} cells.")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(
        shape, order="F" if is_fortran else "C"
    )
