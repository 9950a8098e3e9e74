"""Which elements a report has, and in what order. That follows from what it holds, not from its command."""

from collections.abc import Iterator

from stepsel.records.report import Report
from stepsel.report.document import Element, Heading, Text
from stepsel.report.sections import belief, comparison, explore, frame, lasso, model, search, trust


def document(report: Report, is_paper: bool = False) -> Iterator[Element]:
    """One that `is_paper` is for handing over, and ends with the methods."""
    yield from frame.opening(report)
    if "columns" in report:
        yield from explore.columns(report)
    elif "matrix" in report:
        yield from explore.correlations(report)
    elif "models" in report:
        yield from comparison.comparison(report)
    elif "check" in report:
        yield from trust.check(report)
    else:
        yield from _one_model(report)
    yield from frame.closing(report)
    if is_paper and "methods" in report:
        yield Heading("Methods")
        yield Text(report["methods"])


def _one_model(report: Report) -> Iterator[Element]:
    if "conclusion" in report:
        yield from belief.belief(report)
    if "stability" in report:
        yield from model.equation(report, "Selected model")
        yield from trust.stability(report)
    else:
        if "steps" in report:
            yield from search.steps(report)
        if "subsets" in report:
            yield from search.subsets(report)
        if "lasso" in report:
            yield from lasso.path(report)
        yield from model.equation(report, "Final model" if frame.has_search(report) else "Model")
        yield from lasso.coefficients(report) if "lasso" in report else model.tables(report)
    is_by_default = (
        "conclusion" in report and report["settings"]["cv"] is None and "folds" in report.get("validation", {})
    )
    if "validation" in report and not is_by_default:  # of which the top of the report says enough
        yield from trust.validation(report)
    if "diagnostics" in report:
        yield from trust.diagnostics(report)
