"""The files that a folder or a pattern stands for."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

from stepsel.errors import DataError
from stepsel.io.files import COMPRESSED
from stepsel.io.formats import BY_EXTENSION
from stepsel.io.positions import MOST_PARTS

_WILDCARD = re.compile(r"[*?[]")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class PartFile(NamedTuple):
    path: str
    name: str  # below the folder, or the fixed start of the pattern
    stamp: tuple[int, int] = (0, 0)  # its size and time when it was listed

    def refuse_change(self) -> None:
        """A part may be read again, as after a worker is lost, and its rows must then be the same."""
        with suppress(OSError):
            if _stamp(self.path) == self.stamp:
                return
        raise DataError(f"{self.path} changed during the run. Run again once nothing is writing to it.")

    @property
    def keys(self) -> dict[str, str]:
        """The columns that its folders stand for, as year=2020 does in Hive's layout."""
        pairs = (map(unquote, folder.split("=", 1)) for folder in PurePath(self.name).parts[:-1] if "=" in folder)
        return {key: "" if value == _NO_VALUE else value for key, value in pairs}


def is_several(path: str) -> bool:
    return os.path.isdir(path) or (not os.path.lexists(path) and "://" not in path and bool(_WILDCARD.search(path)))


def files_in(path: str) -> list[PartFile]:
    """In the order of their names, where part-2 comes before part-10."""
    is_folder = os.path.isdir(path)
    base = path if is_folder else os.path.dirname(_WILDCARD.split(path)[0])
    matches = [path] if is_folder else [m for m in glob.glob(path, recursive=True) if not _is_clutter(m, base)]
    while "=" in os.path.basename(base := os.path.normpath(base)):  # one partition, named alone, keeps its keys
        base = os.path.dirname(base)
    found = {os.path.normpath(file) for match in matches for file in _walk(match)}
    # Of a file and the links to it, the file itself is kept.
    distinct = {os.path.realpath(f): f for f in sorted(found, key=lambda f: (_is_linked(f, base), f), reverse=True)}
    files = [PartFile(file, os.path.relpath(file, base)) for file in distinct.values()]
    return sorted(files, key=lambda file: (re.sub(r"[0-9]+", lambda n: n[0].zfill(30), file.name), file.name))


def would_be_part(file: str, folder: str) -> bool:
    file, folder = os.path.realpath(file), os.path.realpath(folder)
    return os.path.isdir(folder) and PurePath(file).is_relative_to(folder) and not _is_clutter(file, folder)


def checked_files(path: str) -> list[PartFile]:
    try:
        files = [file._replace(stamp=stamp) for file in files_in(path) if (stamp := _stamp(file.path))[0]]
    except OSError as error:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if not files:
        raise no_data(path)
    if len(files) > MOST_PARTS:
        raise DataError(f"{path} has {len(files):,} files; stepsel reads at most {MOST_PARTS:,}. Join some.")
    remedy = "Name those of the table by a quoted pattern, such as 'folder/*.csv'."
    if other := next((file for file in files if _format_of(file) != _format_of(files[0])), None):
        raise DataError(f"{files[0].path} and {other.path} are files of different kinds. {remedy}")
    by_name: dict[PurePath, PartFile] = {}
    for file in files:
        if (twin := by_name.setdefault(_unpacked_name(file), file)) is not file:
            raise DataError(f"{twin.path} and {file.path} seem to be one part, packed and unpacked. {remedy}")
    return files


def no_data(path: str) -> DataError:
    return DataError(f"{path} {'holds' if os.path.isdir(path) else 'matches'} no file with data. Check the path.")


def _stamp(path: str) -> tuple[int, int]:
    return (status := os.stat(path)).st_size, status.st_mtime_ns


def _is_linked(path: str, base: str) -> bool:
    return os.path.relpath(os.path.realpath(path), os.path.realpath(base)) != os.path.relpath(path, base)


def _walk(path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
    elif (real := os.path.realpath(path)) not in above:  # else a link leads in a circle
        for name in os.listdir(path):
            if not _is_clutter(inner := os.path.join(path, name), path):
                yield from _walk(inner, (*above, real))


def _is_clutter(path: str, base: str) -> bool:
    """What programs leave beside the data, such as _SUCCESS, .crc files and Excel's locks."""
    names = PurePath(os.path.relpath(path, base or ".")).parts
    return any(
        (name.startswith((".", "_", "~$")) and "=" not in name) or name in ("Thumbs.db", "desktop.ini")
        for name in names
    )


def _unpacked_name(file: PartFile) -> PurePath:
    name = PurePath(file.name)
    return name.with_suffix("") if name.suffix.lower() in COMPRESSED else name


def _format_of(file: PartFile) -> str:
    """What follows a dot is no extension if it has no letter, as in sales.2024-01."""
    suffix = _unpacked_name(file).suffix.lower()
    return BY_EXTENSION.get(suffix, suffix if any(map(str.isalpha, suffix)) else "")
