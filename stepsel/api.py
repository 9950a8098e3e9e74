"""One function for each command. `data` is a path or a data frame; the options are the command's, as keywords."""

import inspect
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from os import PathLike
from os.path import abspath
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, TypeVar, cast

from stepsel import catalogue, parallel
from stepsel.catalogue import Command, Keywords
from stepsel.cluster.paths import for_cluster
from stepsel.commands import gates
from stepsel.commands.outcome import Outcome, assemble
from stepsel.commands.saved import SavedModel, load_model
from stepsel.options.commands import PredictOptions
from stepsel.options.reading import RunOptions
from stepsel.options.trust import ValidationOptions
from stepsel.records.report import Report
from stepsel.report.methods import methods
from stepsel.result import Result, predictions

if TYPE_CHECKING:
    import pandas as pd


class ArrowFrame(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Input: TypeAlias = "str | PathLike[str] | pd.DataFrame | ArrowFrame"
Saved: TypeAlias = "str | PathLike[str] | Mapping[str, Any] | Result"
Returned = TypeVar("Returned", covariant=True)


class OnData(Protocol[Keywords]):
    def __call__(self, data: Input, *_: Keywords.args, **options: Keywords.kwargs) -> Result: ...


class OnReport(Protocol, Generic[Keywords, Returned]):
    def __call__(self, report: Saved, data: Input, *_: Keywords.args, **options: Keywords.kwargs) -> Returned: ...


def run(command: Command[...], data: Input, keywords: Mapping[str, Any], saved: "Saved | None" = None) -> Result:
    """Any command that makes a report."""
    options = command.parse(keywords)
    gates.parse_requirements(options)  # a mistake should not wait for the work
    sources = (data, saved, options.validate if isinstance(options, ValidationOptions) else None)
    inputs = [abspath(each) for each in sources if isinstance(each, str | PathLike)]
    model = _loaded(saved) if command.takes_report else None
    if options.scheduler is None:
        report, outcome = _report(command.name, model, data, options)
        return Result(report, outcome.model, outcome.scatter, inputs)
    from stepsel.cluster.client import call

    name, (path, there) = command.name, for_cluster(data, options)
    return Result(call(options.scheduler, lambda: _report(name, model, path, there)[0]), None, {}, inputs)


def _report(command: str, model: SavedModel | None, data: Input, options: RunOptions) -> tuple[Report, Outcome]:
    work = import_module(f"stepsel.commands.{catalogue.COMMANDS[command].module}").run
    with parallel.cores(options.jobs):
        outcome: Outcome = work(data, options) if model is None else work(model, data, options)
    report = assemble(command, options.stored(), outcome)
    if "candidate_terms" in report and "check" not in report:
        report["methods"] = methods(report)
    if judged := gates.judge(report, gates.parse_requirements(options), options):
        report["gates"] = judged
    return report, outcome


def _loaded(saved: "Saved | None") -> SavedModel:
    return SavedModel.of(saved.report) if isinstance(saved, Result) else load_model(saved)


def _published(function: Callable[..., Any], command: Command[...], name: str, summary: str) -> Any:
    """Give a function the name, help and keywords that `help` and an editor show."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    signature, declared = inspect.signature(function), command.option_class.declared
    inputs = list(signature.parameters.values())[:-1]
    keywords = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=signature.empty if each.is_required else None)
        for key, each in declared.items()
    ]
    function.__signature__ = signature.replace(parameters=[*inputs, *keywords])  # type: ignore[attr-defined]
    return function


def _on_data(command: Command[Keywords]) -> OnData[Keywords]:
    def function(data: Input, **options: Any) -> Result:
        return run(command, data, options)

    return cast(OnData[Keywords], _published(function, command, command.name, command.summary))


def _on_report(
    command: Command[Keywords],
    work: Callable[[Saved, Input, Mapping[str, Any]], Returned],
    name: str = "",
    summary: str = "",
) -> OnReport[Keywords, Returned]:
    def function(report: Saved, data: Input, **options: Any) -> Returned:
        return work(report, data, options)

    published = _published(function, command, name or command.name, summary or command.summary)
    return cast(OnReport[Keywords, Returned], published)


def _predict_csv(report: Saved, data: Input, keywords: Mapping[str, Any]) -> Iterator[bytes]:
    from stepsel.commands.predict import as_csv

    options = cast(PredictOptions, catalogue.PREDICT.parse(keywords))
    model = _loaded(report)
    if options.scheduler is None:
        return parallel.on_cores(options.jobs, as_csv(model, data, options))
    from stepsel.cluster.client import stream

    path, there = for_cluster(data, options)
    return stream(options.scheduler, lambda send: deque(map(send, parallel.on_cores(1, as_csv(model, path, there))), 0))


describe = _on_data(catalogue.DESCRIBE)
corr = _on_data(catalogue.CORR)
fit = _on_data(catalogue.FIT)
backward = _on_data(catalogue.BACKWARD)
forward = _on_data(catalogue.FORWARD)
stepwise = _on_data(catalogue.STEPWISE)
allsubsets = _on_data(catalogue.ALLSUBSETS)
lasso = _on_data(catalogue.LASSO)
compare = _on_data(catalogue.COMPARE)
stability = _on_data(catalogue.STABILITY)
check = _on_report(catalogue.CHECK, lambda report, data, keywords: run(catalogue.CHECK, data, keywords, report))
predict = _on_report(catalogue.PREDICT, lambda report, data, keywords: predictions(_loaded(report), data, keywords))
predict_csv = _on_report(
    catalogue.PREDICT, _predict_csv, "predict_csv", "What `predict` gives, as blocks of CSV, for data of any size."
)
