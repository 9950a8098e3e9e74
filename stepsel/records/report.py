"""A whole report, and the parts that it is put together from."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

from stepsel.records.data import ColumnSummary, Correlation, DataSummary, Pair
from stepsel.records.model import Diagnostics, ModelSummary, StepStatistics, TermTest
from stepsel.records.notes import Note
from stepsel.records.search import Candidate, ComparedModel, LassoSummary, NestedTest, Step, StopReason, Subset
from stepsel.records.trust import Check, Gate, Stability, Validation
from stepsel.records.values import Statistic

SCHEMA_VERSION = 2


class Header(TypedDict):
    """What every report has."""

    schema_version: int
    stepsel_version: str
    command: str
    settings: dict[str, Any]
    data: DataSummary
    notes: list[Note]


class Findings(TypedDict, total=False):
    """What a report may have, depending on the command and its options."""

    conclusion: str
    methods: str
    columns: list[ColumnSummary]
    complete_rows: int
    target: str
    event: str | None
    correlations: list[Correlation]
    pairs: list[Pair]
    matrix: dict[str, dict[str, Statistic]]
    start: StepStatistics
    steps: list[Step]
    stop_reason: StopReason
    nearest_move: Candidate | None
    candidate_terms: list[str]
    final_candidates: list[Candidate]
    subsets: list[Subset]
    best_by: dict[str, list[str]]
    gap: Statistic
    criterion_gap: Statistic
    lasso: LassoSummary
    optimal: bool
    model: ModelSummary
    excluded: list[TermTest]
    models: list[ComparedModel]
    winners: dict[str, list[str]]
    tests: list[NestedTest]
    validation: Validation
    diagnostics: Diagnostics
    stability: Stability
    check: Check
    gates: list[Gate]


class Report(Header, Findings):
    pass


class ReportPart(NamedTuple):
    """What one piece of work found, and what it has to say of that. `optimal` holds only if it does in every part."""

    findings: Findings
    notes: Sequence[Note] = ()
