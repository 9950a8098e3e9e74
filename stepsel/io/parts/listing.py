"""The files that a folder or a pattern stands for."""

import glob
import os
import re
from collections.abc import Iterator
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
    found = {os.path.normpath(file) for match in matches for file in _walk(match)}
    files = [PartFile(file, os.path.relpath(file, base or ".")) for file in found]
    return sorted(files, key=lambda file: (re.sub(r"[0-9]+", lambda n: n[0].zfill(30), file.name), file.name))


def checked_files(path: str) -> list[PartFile]:
    try:
        files = [file for file in files_in(path) if os.path.getsize(file.path)]
    except OSError as error:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if not files:
        raise DataError(f"{path} {'holds' if os.path.isdir(path) else 'matches'} no file with data. Check the path.")
    if len(files) > MOST_PARTS:
        raise DataError(f"{path} has {len(files):,} files; stepsel reads at most {MOST_PARTS:,}. Join some.")
    if other := next((file for file in files if _format_of(file) != _format_of(files[0])), None):
        raise DataError(
            f"{files[0].path} and {other.path} are files of different kinds. Name those of the table by a quoted "
            f"pattern, such as 'folder/*.csv'."
        )
    return files


def _walk(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    for name in os.listdir(path):
        if not _is_clutter(inner := os.path.join(path, name), path):
            yield from _walk(inner)


def _is_clutter(path: str, base: str) -> bool:
    """What programs leave beside the data, such as _SUCCESS, .crc files and Excel's locks."""
    names = PurePath(os.path.relpath(path, base or ".")).parts
    return any(
        (name.startswith((".", "_", "~$")) and "=" not in name) or name in ("Thumbs.db", "desktop.ini")
        for name in names
    )


def _format_of(file: PartFile) -> str:
    name = PurePath(file.name.lower())
    suffix = (PurePath(name.stem) if name.suffix in COMPRESSED else name).suffix
    return BY_EXTENSION.get(suffix, "" if suffix[1:].isdigit() else suffix)
