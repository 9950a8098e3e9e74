"""What the sources that are already in memory share."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from stepsel.io.blocks import Coded, Declared, RawBlock, Source

_BLOCK_CELLS = 1 << 19
_VERY_WIDE, _ROWS_IF_VERY_WIDE = 5_000, 256  # as each column of each block costs a call


def rows_in_block(width: int) -> int:
    return _BLOCK_CELLS // max(1, width) if width <= _VERY_WIDE else _ROWS_IF_VERY_WIDE


def in_memory(
    header: list[str],
    decimal: str,
    blocks: Callable[[Set[int]], Iterator[RawBlock]],
    likely_text: Set[int],
    declared: Mapping[int, Declared],
) -> Source:
    found: list[str] = []

    def hashing(text: Set[int]) -> Iterator[RawBlock]:
        """The first whole pass that has the columns as they are guessed gives the digest too, on another thread."""
        if found or text != likely_text:
            yield from blocks(text)
            return
        content = hashlib.sha256(repr(header).encode())
        with ThreadPoolExecutor(1) as pool:
            pending = deque[Future[None]]()
            for block in blocks(text):
                pending.append(pool.submit(_hash, block, content))
                yield block
                if len(pending) > 2:
                    pending.popleft().result()
            for each in pending:
                each.result()
        found.append(content.hexdigest())

    def digest() -> str:
        deque(() if found else hashing(likely_text), 0)
        return found[0]

    return Source("the data frame", "row", header, decimal, {"format": "frame"}, hashing, digest, likely_text, declared)


def _hash(block: RawBlock, content: Any) -> None:
    parts = ((c.codes, repr(c.labels).encode()) if isinstance(c, Coded) else (c, b"[]") for c in block.columns)
    content.update(b"".join(part for values, labels in parts for part in (np.ascontiguousarray(values).data, labels)))
