"""Choose a regression model, and see how far the choice can be trusted.

>>> import stepsel
>>> stepsel.stepwise("sample_data/hald.csv", target="y", sle=0.15).terms
['x1', 'x2']
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepsel.errors import DataError, StepselError, UsageError
from stepsel.version import VERSION as __version__

if TYPE_CHECKING:
    from stepsel.api import (
        allsubsets,
        backward,
        check,
        compare,
        corr,
        describe,
        fit,
        forward,
        lasso,
        predict,
        predict_csv,
        stability,
        stepwise,
    )
    from stepsel.records.search import Answer, Question
    from stepsel.result import Result

__all__ = [
    "Answer",
    "DataError",
    "Question",
    "Result",
    "StepselError",
    "UsageError",
    "__version__",
    "allsubsets",
    "backward",
    "check",
    "compare",
    "corr",
    "describe",
    "fit",
    "forward",
    "lasso",
    "predict",
    "predict_csv",
    "stability",
    "stepwise",
]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that `stepsel --help` needs nothing numerical."""
    if name not in __all__:
        raise AttributeError(f"module 'stepsel' has no attribute {name!r}")
    return getattr(import_module("stepsel.records.search" if name in ("Answer", "Question") else "stepsel.api"), name)


def __dir__() -> list[str]:
    return __all__
