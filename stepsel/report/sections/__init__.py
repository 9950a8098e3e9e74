"""Which blocks each command's report has, and in what order."""

from collections.abc import Iterator

from stepsel.records import Report
from stepsel.report.document import Block
from stepsel.report.sections import explore, frame, model, search, trust


def document(report: Report) -> Iterator[Block]:
    yield from frame.opening(report)
    match report["command"]:
        case "describe":
            yield from explore.columns(report)
        case "corr":
            yield from explore.correlations(report)
        case "compare":
            yield from search.comparison(report)
        case "check":
            yield from trust.check(report)
        case "stability":
            yield from model.equation(report, "Selected model")
            yield from trust.stability(report)
        case command:
            if "steps" in report:
                yield from search.steps(report)
            if "subsets" in report:
                yield from search.subsets(report)
            yield from model.equation(report, "Model" if command == "fit" else "Final model")
            yield from model.tables(report)
    if "validation" in report and report["command"] not in ("compare", "check"):
        yield from trust.validation(report)
    if "diagnostics" in report:
        yield from trust.diagnostics(report)
    yield from frame.closing(report)
