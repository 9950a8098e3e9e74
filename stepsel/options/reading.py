"""The options of the reader, and of the process."""

import re
from collections.abc import Sequence

from stepsel.errors import UsageError
from stepsel.options.declaring import MISSING, MODEL, READING, Options, option
from stepsel.options.kinds import ADDRESS, DECIMAL_MARK, ENCODING, NAME, SEPARATOR, SWITCH, texts, whole


class ReadOptions(Options):
    na_values: Sequence[str] = option(
        MISSING, texts("MARKS"), "What else means missing, besides NA, NULL, ? and the like."
    )
    not_missing: Sequence[str] = option(
        MISSING, texts("MARKS"), "Marks or codes, such as NA or 999, that are real values."
    )
    sep: str | None = option(READING, SEPARATOR, "The separator: a character, tab or space. Default: detected.")
    decimal: str | None = option(READING, DECIMAL_MARK, "The decimal mark, . or a comma. Default: detected.")
    encoding: str = option(
        READING, ENCODING, "Such as cp1252 or cp949. Default: what the file declares, or utf-8.", "utf-8"
    )
    skip_rows: int | None = option(READING, whole(0), "The lines above the header. Default: detected.")
    no_header: bool = option(READING, SWITCH, "The first row is data; the columns are V1, V2 and so on.")
    sheet: str | None = option(READING, NAME, "The workbook's sheet, or the data set of an .xpt. Default: the first.")

    def stored(self) -> dict[str, object]:
        return super().stored() | {"na_values": self.na_values or None}


class RowOptions(Options):
    where: Sequence[str] = option(
        MODEL, texts("TEST"), "Keep the rows where this holds, as in 'year<2010'. Repeatable."
    )
    drop_lines: Sequence[str] = option(MODEL, texts("LINES"), "Leave out these lines of the file, as in 38,41-43.")

    def _refuse_conflicts(self) -> None:
        self.dropped_ranges()

    def dropped_ranges(self) -> list[tuple[int, int]]:
        pieces = [piece for text in self.drop_lines for piece in text.split(",") if piece.strip()]
        found = [re.fullmatch(r"\s*([0-9]{1,15})\s*(?:-\s*([0-9]{1,15})\s*)?", piece) for piece in pieces]
        if not all(each and int(each[1]) <= int(each[2] or each[1]) for each in found):
            raise UsageError(
                f"--drop-lines takes numbers of lines, as in 38,41-43, and not {','.join(self.drop_lines)}."
            )
        return [(int(each[1]), int(each[2] or each[1])) for each in found if each]


class RunOptions(ReadOptions):
    """What every command takes."""

    jobs: int | None = option(READING, whole(1), "The cores to use. Default: all.", is_stored=False)
    scheduler: str | None = option(
        READING, ADDRESS, "Work on this Dask cluster, whose workers read the files themselves.", is_stored=False
    )

    def _refuse_conflicts(self) -> None:
        if self.scheduler is not None:
            self._refuse_pointless(["jobs"], "with --scheduler, whose workers have their own threads")
