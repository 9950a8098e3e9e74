"""Matching the names that a user types to the names that exist."""

import unicodedata
from collections.abc import Iterable

from stepsel.data.cells import tidy
from stepsel.errors import UsageError
from stepsel.phrases import listed


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", tidy(name)).casefold().split())


class NameIndex:
    """Finds a name exactly, else without regard to case and outer spaces."""

    def __init__(self, names: Iterable[str], noun: str = "column") -> None:
        self.noun = noun
        self._exact = {name: i for i, name in enumerate(names)}
        self._folded: dict[str, list[str]] = {}
        for name in self._exact:
            self._folded.setdefault(fold(name), []).append(name)

    def find(self, name: str) -> int | None:
        if tidy(name) in self._exact:
            return self._exact[tidy(name)]
        matches = self._folded.get(fold(name), [])
        return self._exact[matches[0]] if len(matches) == 1 else None

    def get(self, name: str, option: str) -> int:
        found = self.find(name)
        if found is None:
            raise UsageError(f"{option}: there is no {self.noun} {name!r}. {self.hint(name)}")
        return found

    def hint(self, name: str) -> str:
        from difflib import get_close_matches

        near = [match for key in get_close_matches(fold(name), self._folded) for match in self._folded[key]]
        if near:
            return f"Did you mean {' or '.join(near)}?"
        return f"The {self.noun}s are {listed(list(self._exact), 20)}."

    def knows(self, name: str) -> bool:
        return self.find(name) is not None

    def split(self, values: Iterable[str]) -> list[str]:
        """Split comma-separated lists, but never a name that has a comma in it."""
        names = []
        for value in values:
            pieces = value.split(",")
            while pieces:
                runs = range(min(len(pieces), 12), 1, -1)
                length = next((n for n in runs if self.knows(",".join(pieces[:n]))), 1)
                names.append(",".join(pieces[:length]))
                del pieces[:length]
        return [name for name in names if name.strip()]

    def get_all(self, values: Iterable[str], option: str) -> list[int]:
        return list(dict.fromkeys(self.get(name, option) for name in self.split(values)))


class TermNames(NameIndex):
    """Column names, and the names of terms made from them: log(a), a^2, a:b and a*b."""

    def __init__(self, columns: Iterable[str], logged: Iterable[int]) -> None:
        super().__init__(columns)
        self._logged = set(logged)

    def columns_of(self, name: str) -> tuple[int, ...] | None:
        """A term's columns in file order: one, or two for a square or product."""
        name = name.strip()
        if (single := self._single(name)) is not None:
            return (single,)
        if name.endswith("^2") and (base := self._single(name[:-2])) is not None:
            return base, base
        for at in (i for i, character in enumerate(name) if character in ":*"):
            left, right = self._single(name[:at]), self._single(name[at + 1 :])
            if left is not None and right is not None:
                return min(left, right), max(left, right)
        return None

    def _single(self, name: str) -> int | None:
        found = self.find(name)
        if found is None and fold(name).startswith("log(") and name.rstrip().endswith(")"):
            inner = self.find(name.strip()[4:-1])
            return inner if inner in self._logged else None
        return found

    def knows(self, name: str) -> bool:
        return self.columns_of(name) is not None

    def columns_in(self, values: Iterable[str]) -> set[int]:
        """The columns behind those names that exist."""
        return {column for name in self.split(values) for column in self.columns_of(name) or ()}

    def terms(self, values: Iterable[str], option: str) -> list[tuple[int, ...]]:
        return [self.columns_of(name) or (self.get(name, option),) for name in self.split(values)]
