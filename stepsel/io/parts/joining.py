"""Several files as one source: the same columns and one decimal mark in all."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from stepsel.errors import DataError
from stepsel.io.blocks import Coded, Declared, RawBlock, Source, column_names
from stepsel.io.parts.crew import crew
from stepsel.io.parts.listing import PartFile, checked_files, no_data
from stepsel.io.positions import PART_SPAN
from stepsel.io.text.decimals import DoubtfulMark
from stepsel.io.text.layout import NoRows
from stepsel.records.notes import Note

Opener: TypeAlias = Callable[[str, str | None], AbstractContextManager[Source]]  # from a path and any decimal mark


class _Seen(NamedTuple):
    """A part, as far as opening it tells."""

    file: PartFile
    source: Source  # which gives no rows
    names: list[str]


def open_parts(path: str, open_one: Opener) -> Source:
    files = checked_files(path)
    seen = list(crew.get().map(partial(_look, open_one, None), files))
    decimal = _decimal_mark(seen)
    doubtful = [file for file, each in zip(files, seen, strict=True) if isinstance(each, DoubtfulMark)]
    settled = crew.get().map(partial(_look, open_one, decimal), doubtful)
    seen = [next(settled) if isinstance(each, DoubtfulMark) else each for each in seen]
    parts = [each for each in seen if isinstance(each, _Seen)]
    if not parts:
        raise no_data(path)

    first, keys = parts[0], _keys(parts)
    orders = [_order(first, part) for part in parts]
    is_text = first.source.reading["format"] == "text"
    openers = [
        partial(_aligned, open_one, part.file, decimal if is_text else None, number, order, keys)
        for number, (part, order) in enumerate(zip(parts, orders, strict=True))
    ]

    def blocks(text: Set[int]) -> Iterator[RawBlock]:
        for opener in openers:
            with opener() as source:
                yield from source.blocks(text)

    guessed = {
        j
        for part, order in zip(parts, orders, strict=True)
        for j, own in enumerate(order)
        if own in part.source.likely_text
    }
    reading = first.source.reading | {"files": len(parts)}
    if is_text:
        reading["decimal"] = decimal
    return Source(
        path,
        first.source.unit,
        [*first.source.header, *keys],
        decimal,
        reading,
        blocks,
        digest=str,  # that of the parts comes from scanning them
        likely_text=guessed | set(range(len(first.names), len(first.names) + len(keys))),
        declared=_declared(parts, orders),
        notes=_notes(parts),
        parts=openers,
        files=[(part.file.path, part.file.name) for part in parts],
    )


def joint_digest(source: Source, digests: Sequence[str]) -> str:
    """Of the parts' contents, and of the columns that their folders stand for."""
    keys = [PartFile(*file).keys for file in source.files]
    return hashlib.sha256(repr(list(zip(digests, keys, strict=True))).encode()).hexdigest()


def _look(open_one: Opener, decimal: str | None, file: PartFile) -> _Seen | DoubtfulMark | None:
    """None for a file of blank lines."""
    try:
        with open_one(file.path, decimal) as source:
            return _Seen(file, source._replace(blocks=lambda _: iter(()), digest=str), column_names(source))
    except NoRows:
        return None
    except DoubtfulMark as doubt:
        if decimal is not None:
            raise
        return doubt.with_traceback(None)


def _decimal_mark(seen: Sequence[_Seen | DoubtfulMark | None]) -> str:
    """Any part that can be read only one way settles it for all."""
    sources = [each.source for each in seen if isinstance(each, _Seen)]
    proven = {source.decimal: source for source in reversed(sources) if source.decimal_column is not None}
    if len(proven) > 1:
        point, comma = proven["."], proven[","]
        raise DataError(
            f"{comma.name}, column {comma.decimal_column}: these numbers have decimal commas, but those in "
            f"{point.name}, column {point.decimal_column}, have points. Save all the parts one way."
        )
    if proven or any(source.decimal == "," for source in sources):
        return next(iter(proven), ",")
    has_thousands = any(item["code"] == "thousands" for source in sources for item in source.notes)
    if not has_thousands and (doubt := next((each for each in seen if isinstance(each, DoubtfulMark)), None)):
        raise doubt
    return "."


def _keys(parts: list[_Seen]) -> list[str]:
    """The columns that only the folders have."""
    first = parts[0]
    for part in parts:
        if odd := sorted(part.file.keys.keys() ^ first.file.keys.keys()):
            inside, outside = (part, first) if odd[0] in part.file.keys else (first, part)
            raise DataError(
                f"{outside.file.path}, column {odd[0]}: this file is in no folder named {odd[0]}=..., but "
                f"{inside.file.path} is. Move it, or name the parts by a quoted pattern."
            )
    return [key for key in first.file.keys if key not in first.names]


def _order(first: _Seen, part: _Seen) -> list[int]:
    """The part's own position for each of the first one's columns."""
    places = {name: j for j, name in enumerate(part.names)}
    for one, other in ((first, part), (part, first)):
        known = set(other.names)
        if lacking := [name for name in one.names if name not in known]:
            raise DataError(
                f"{other.file.path} has no column {lacking[0]!r}, but {one.file.path} has. Give every part the same "
                "header, or name those of one table by a quoted pattern."
            )
    return [places[name] for name in first.names]


def _declared(parts: list[_Seen], orders: list[list[int]]) -> dict[int, Declared]:
    """A part in which a column is empty often declares nothing of it."""
    found: dict[int, tuple[Declared, _Seen]] = {}
    for part, order in zip(parts, orders, strict=True):
        for j, own in enumerate(order):
            if (new := part.source.declared.get(own, Declared())) == Declared():
                continue
            old, earlier = found.get(j, (new, part))
            if old.kind and new.kind and old.kind != new.kind:
                raise DataError(
                    f"{part.file.path}, column {part.names[own]}: it is saved as {new.kind} here, but as {old.kind} in "
                    f"{earlier.file.path}. Save it one way in all the parts."
                )
            levels = list(dict.fromkeys([*old.order, *new.order]))
            if levels != list(old.order) and all(list(each) == sorted(each) for each in (old.order, new.order)):
                levels.sort()
            found[j] = Declared(old.kind or new.kind, levels, {**old.suspect_codes, **new.suspect_codes}), earlier
    return {j: declared for j, (declared, _) in found.items()}


def _notes(parts: list[_Seen]) -> list[Note]:
    """Each kind once."""
    found: dict[str, list[tuple[_Seen, Note]]] = {}
    for part in parts:
        for item in part.source.notes:
            found.setdefault(item["code"], []).append((part, item))
    return [
        item | {"message": f"{part.file.name}{f' and {len(rest):,} more' if rest else ''}: {item['message']}"}
        for (part, item), *rest in found.values()
    ]


@contextmanager
def _aligned(
    open_one: Opener, file: PartFile, decimal: str | None, number: int, order: list[int], keys: list[str]
) -> Iterator[Source]:
    """One part, with the whole table's columns and positions."""
    start, is_as_written = number * PART_SPAN, not keys and order == sorted(order)

    def blocks(text: Set[int]) -> Iterator[RawBlock]:
        for block in source.blocks({order[j] for j in text if j < len(order)}):
            constants = (Coded(np.zeros(len(block.lines), dtype=np.int8), [value]) for value in values)
            yield RawBlock(
                block.lines.astype(np.int64) + start,
                [*(block.columns[j] for j in order), *constants],
                block.written and block.written._replace(order=None if is_as_written else order, added=values),
                [line + start for line in block.comments],
                [line + start for line in block.footnotes],
            )

    file.refuse_change()
    with open_one(file.path, decimal) as source:
        values = [_under_mark(file.keys[key], source.decimal) for key in keys]
        digit_counts = {j: source.digit_counts[own] for j, own in enumerate(order) if own in source.digit_counts}
        yield source._replace(blocks=blocks, digit_counts=digit_counts)
    file.refuse_change()


def _under_mark(value: str, decimal: str) -> str:
    """A number in a folder's name has a decimal point, whatever those in its files have."""
    return value.replace(".", decimal) if re.fullmatch(r"-?[0-9]+\.[0-9]+([eE][-+]?[0-9]+)?", value) else value
