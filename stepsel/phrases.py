"""Counts and lists as they read in a message, and comparisons as they are typed."""

import operator
import shlex
import sys

COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {plural(noun, count)}"


def per_cent(share: float) -> str:
    return f"{share * 100:.6g}%"


def statistic_in_prose(key: str) -> str:
    unusual = {"adj_r2": "adjusted R²", "cp": "Cp", "aicc": "AICc", "log_likelihood": "the log-likelihood"}
    return unusual.get(key, key.upper())


def listed(names: list[str], most: int = 8, last: str = "and") -> str:
    """Names as a phrase: "a, b and c", or "a, b and 12 more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def how_to_install(package: str) -> str:
    python = shlex.quote(sys.executable)
    return f"Install it with: {python} -m pip install {package} (with uv: uv pip install --python {python} {package})"
