"""What the sources that are already in memory share."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Set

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
    def digest() -> str:
        content = hashlib.sha256(repr(header).encode())
        for block in blocks(likely_text):
            for column in block.columns:
                codes, labels = (
                    (column.codes, repr(column.labels).encode()) if isinstance(column, Coded) else (column, b"[]")
                )
                content.update(codes.tobytes() + labels)
        return content.hexdigest()

    return Source("the data frame", "row", header, decimal, {"format": "frame"}, blocks, digest, likely_text, declared)
