"""A command's input and options, as a worker must be given them."""

import os
from typing import Any, TypeVar

from stepsel.errors import UsageError
from stepsel.options.reading import RunOptions
from stepsel.options.trust import ValidationOptions

Options = TypeVar("Options", bound=RunOptions)


def for_cluster(data: Any, options: Options) -> tuple[str, Options]:
    """The task that runs the command keeps to one core, as it must not fork a worker's process."""
    changes: dict[str, Any] = {"scheduler": None, "jobs": 1}
    if isinstance(options, ValidationOptions) and options.validate is not None:
        changes["validate"] = _absolute(options.validate)
    return _absolute(data), options.changed(**changes)


def _absolute(data: Any) -> str:
    if not isinstance(data, str | os.PathLike) or os.fsdecode(data) == "-":
        raise UsageError(
            "With --scheduler the workers read the data themselves, so it must be files that they can reach."
        )
    return os.path.abspath(os.fsdecode(data))
