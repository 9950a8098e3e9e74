"""Matching the names that a user types to the names that exist."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property

from stepsel.errors import UsageError
from stepsel.io.cells import tidy
from stepsel.phrases import listed


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", tidy(name)).casefold().split())


class NameIndex:
    """Finds a name exactly, else without regard to case and outer spaces."""

    def __init__(self, names: Iterable[str], noun: str = "column") -> None:
        self.noun = noun
        self._exact = {name: i for i, name in enumerate(names)}

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._exact:
            found.setdefault(fold(name), []).append(name)
        return found

    def find(self, name: str) -> int | None:
        if (found := self._exact.get(name if name in self._exact else tidy(name))) is not None:
            return found
        matches = self._folded.get(fold(name)) or self._folded.get(fold(name).lstrip("# "), [])  # "# y" heads column y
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
