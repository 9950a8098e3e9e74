"""What the API returns: a report, with its tables, its model and its renderings."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from os import PathLike, fsdecode
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from stepsel import catalogue, parallel
from stepsel.arrays import Floats
from stepsel.borrowing import ONE_AT_A_TIME
from stepsel.cluster.paths import for_cluster
from stepsel.commands.outcome import FinalModel
from stepsel.commands.saved import SavedModel
from stepsel.errors import UsageError
from stepsel.options.commands import PredictOptions
from stepsel.records.report import Report
from stepsel.report import formats
from stepsel.report.evidence import ROWS_ON_CLUSTER, Evidence, residual_columns
from stepsel.report.saving import save, save_in_folder
from stepsel.report.tables import TABLES, table_rows

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Each of the report's tables is also an attribute, as a data frame: `result.steps`, `result.coefficients`."""

    report: Report
    _fitted: FinalModel | None
    _scatter: Mapping[str, Floats]
    _inputs: list[str]  # the files that `save` must not overwrite

    @property
    def terms(self) -> list[str]:
        """The final model's terms, in file order."""
        self._require_model()
        return list(self.report["model"]["terms"])

    @property
    def passed(self) -> bool:
        """Whether every requirement holds."""
        return all(gate["passed"] for gate in self.report.get("gates", []))

    @property
    def tables(self) -> list[str]:
        """The names of the tables that this result has."""
        return [
            name for name, table in TABLES.items() if table.is_in(self.report) and (self._fitted or name != "residuals")
        ]

    def table(self, name: str | None = None) -> "pd.DataFrame":
        """A table by name; by default the command's main one."""
        import pandas as pd

        if name == "residuals":
            return self.residuals()
        fields, rows = table_rows(self.report, name, self._evidence)
        return pd.DataFrame([[np.nan if cell is None else cell for cell in row] for row in rows], columns=fields)

    def __getattr__(self, name: str) -> "pd.DataFrame":
        if name in TABLES and name in self.tables:
            return self.table(name)
        raise AttributeError(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return dict(deepcopy(self.report))

    def render(self, format: str = "table", table: str | None = None) -> str:
        """As text: table, json, csv, markdown or html. `table` chooses what CSV holds."""
        with parallel.cores(None):
            return formats.render(self.report, format, table, self._evidence)

    def to_bytes(self, format: str, table: str | None = None) -> bytes:
        """What a file of that format holds; docx too."""
        with parallel.cores(None):
            return formats.content(self.report, format, table, self._evidence)

    def save(self, path: str | PathLike[str], table: str | None = None) -> None:
        """Write the report, whole or not at all, in the format that the extension names."""
        save(fsdecode(path), [self.to_bytes(formats.format_of(fsdecode(path)), table)], self._inputs)

    def save_figures(self, folder: str | PathLike[str]) -> list[str]:
        """Write each plot as a PNG file, and return their paths."""
        from stepsel.report.charts import picture
        from stepsel.report.document import Figure
        from stepsel.report.sections import document

        names = [element.name for element in document(self.report) if isinstance(element, Figure)]
        with parallel.cores(None):
            files = {
                f"{n}.png": found.content for n in names if (found := picture(n, self.report, self._evidence, "png"))
            }
        return save_in_folder(fsdecode(folder), files, self._inputs)

    def predict(self, data: Any, **options: Any) -> "pd.DataFrame":
        """The rows of `data`, a data frame or a path, with the model's predictions. The options are `predict`'s."""
        return predictions(SavedModel.of(self.report), data, options)

    def residuals(self) -> "pd.DataFrame":
        """Each row's line, fitted value, residual and measures of influence."""
        import pandas as pd

        with parallel.cores(None):
            return pd.DataFrame(residual_columns(self._model().fitted))

    def to_statsmodels(self) -> Any:
        """The final model as a statsmodels results object, with its rows. Aliased columns are left out."""
        with ONE_AT_A_TIME:
            return self._model().fitted.to_statsmodels(self._model().errors)

    def _model(self) -> FinalModel:
        self._require_model()
        if self._fitted is None:
            raise UsageError(ROWS_ON_CLUSTER)
        return self._fitted

    def _require_model(self) -> None:
        if "model" not in self.report:
            raise UsageError(f"The result of {self.report['command']} has no single model.")

    @property
    def _evidence(self) -> Evidence:
        if self._fitted is None:
            return Evidence(scatter=self._scatter)
        return Evidence(self._fitted.fitted, self._fitted.predictor, unpenalised=self._fitted.unpenalised)

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from stepsel.report.html import fragment

        return fragment(self.report)


def predictions(saved: SavedModel, data: Any, keywords: Mapping[str, Any]) -> "pd.DataFrame":
    options = cast(PredictOptions, catalogue.PREDICT.parse(keywords))
    if options.scheduler is not None:
        from stepsel.cluster.client import call

        path, there = for_cluster(data, options)
        return call(options.scheduler, lambda: _as_frame(saved, path, there))
    return _as_frame(saved, data, options)


def _as_frame(saved: SavedModel, data: Any, options: PredictOptions) -> "pd.DataFrame":
    from stepsel.commands.predict import as_frame

    with parallel.cores(options.jobs):
        return as_frame(saved, data, options)
