"""A report's plots by name: as SVG for a page, where text stays text in the browser's fonts, or as PNG."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import matplotlib
from matplotlib.font_manager import fontManager

from stepsel.borrowing import ONE_AT_A_TIME, ignoring_warnings
from stepsel.records.report import Report
from stepsel.report.charts import checks, columns, effects, lasso, searches
from stepsel.report.charts.canvas import GREY, INK, Chart
from stepsel.report.evidence import Evidence

_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
}
_DOTS_PER_INCH = 300
_FONTS_FOR_OTHER_SCRIPTS = re.compile(
    r"Noto Sans CJK|Malgun Gothic|Microsoft YaHei$|Yu Gothic$|AppleGothic|Arial Unicode"
)
_OF_REPORTS: dict[str, Callable[[Report], Chart | None]] = {
    "heat_map": columns.heat_map,
    "steps": searches.steps,
    "subset_grid": searches.subset_grid,
    "subset_criteria": searches.subset_criteria,
    "lasso_path": lasso.path,
    "lasso_errors": lasso.errors,
    "inclusion": searches.inclusion,
    "comparison": searches.comparison,
    "coefficients": effects.coefficients,
    "ratios": effects.ratios,
}
_OF_ROWS: dict[str, Callable[[Report, Evidence], Chart | None]] = {
    "scatter_matrix": columns.scatter_matrix,
    "curves": effects.curves,
    "risks": checks.risks,
    "residuals": checks.residuals,
    "leverage": checks.leverage,
    "residuals_by_predictor": checks.residuals_by_predictor,
    "added_variables": checks.added_variables,
}


class Picture(NamedTuple):
    content: bytes
    inches: float  # across
    caption: str
    heading: str


def picture(name: str, report: Report, evidence: Evidence, kind: Literal["svg", "png"]) -> Picture | None:
    """None if there is nothing to draw."""
    extra: dict[str, Any] = {"svg.hashsalt": name}
    if kind == "png":
        installed = {font.name for font in fontManager.ttflist}
        extra["font.family"] = ["DejaVu Sans", *sorted(filter(_FONTS_FOR_OTHER_SCRIPTS.match, installed))]
    # Matplotlib warns of glyphs that its own font lacks, but for a page it only measures them.
    with _styled(extra), ignoring_warnings("Glyph|Matplotlib currently|constrained_layout"):
        chart = _OF_REPORTS[name](report) if name in _OF_REPORTS else _OF_ROWS[name](report, evidence)
        if chart is None:
            return None
        out, unwanted = io.BytesIO(), ("Date", "Creator", "Format", "Type") if kind == "svg" else ("Software",)
        chart.figure.savefig(out, format=kind, dpi=_DOTS_PER_INCH, metadata=dict.fromkeys(unwanted))
    content = _inline(out.getvalue()) if kind == "svg" else out.getvalue()
    return Picture(content, chart.figure.get_figwidth(), chart.caption, chart.heading)


@contextmanager
def _styled(extra: dict[str, Any]) -> Iterator[None]:
    """Matplotlib takes its style from one dictionary for the whole process, so plots are drawn one at a time."""
    style = _STYLE | extra
    with ONE_AT_A_TIME:
        before = {key: matplotlib.rcParams[key] for key in style}
        matplotlib.rcParams.update(style)
        try:
            yield
        finally:
            matplotlib.rcParams.update(before)


def _inline(svg: bytes) -> bytes:
    """Inside HTML, the prologue and namespaces are needless, and the style sheet would apply to the whole page."""
    needless = rb' xmlns(:xlink)?="[^"]*"| <style .*?</style>|(?<=<g) id="[^"]*"'
    return re.sub(needless, b"", svg[svg.index(b"<svg") :], flags=re.DOTALL)
