"""Each field of a report: its label, and how its numbers are written for people."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

NULL = "-"


def significant(value: float, digits: int = 5) -> str:
    """At least `digits` significant digits, with an exponent only for the very large or small."""
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits - 1}e}"))))
    if -5 < magnitude < 10:
        return f"{value:.{max(0, digits - 1 - magnitude)}f}"
    return f"{value:.{digits - 1}e}"


def trimmed(value: float, digits: int = 5) -> str:
    text = significant(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def fixed(decimals: int) -> Callable[[float], str]:
    return lambda value: f"{value:z.{decimals}f}" if abs(value) < 1e9 else f"{value:.3e}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    """All three to the same places: enough for two digits of the margin, and three of the value."""
    if value is None or low is None or high is None or high <= low:
        return NULL if value is None else significant(value, 3)
    places = 1 - math.floor(math.log10(min((high - low) / 2, max(abs(value), (high - low) / 10) / 10)))
    write = (lambda x: significant(x, 3)) if places > 7 or max(-low, high) > 1e9 else fixed(max(places, 0))
    return f"{write(value)} ({write(low)} to {write(high)})"


def p_value(value: float) -> str:
    return "<0.0001" if value < 0.0001 else f"{value:.4f}"


def p_phrase(value: float) -> str:
    return "p < 0.0001" if value < 0.0001 else f"p = {value:.4f}"


def percent(value: float) -> str:
    return f"{value:.1%}"


def names(terms: list[str]) -> str:
    return ", ".join(terms) or "(none)"


class Field(NamedTuple):
    label: str
    write: Callable[[Any], str] = str
    is_text: bool = False

    def text(self, value: Any) -> str:
        return NULL if value is None else self.write(value)


def _digits(digits: int) -> Callable[[float], str]:
    return lambda value: significant(value, digits)


def _ratio(digits: int) -> Callable[[float], str]:
    """With more digits near 1, where they are needed to see the effect."""
    return lambda value: significant(value, max(digits, min(8, 2 - math.floor(math.log10(abs(value - 1) or 1)))))


_count = "{:,}".format

FIELDS = {
    "column": Field("Column", is_text=True),
    "other": Field("With", is_text=True),
    "kind": Field("Kind", is_text=True),
    "term": Field("Term", is_text=True),
    "name": Field("Term", is_text=True),
    "terms": Field("Terms", names, is_text=True),
    "source": Field("Source", str.capitalize, is_text=True),
    "action": Field("Move", is_text=True),
    "reduced": Field("Smaller", is_text=True),
    "full": Field("Larger", is_text=True),
    "test": Field("Test", is_text=True),
    "meaning": Field("Meaning", is_text=True),
    "requirement": Field("Requirement", is_text=True),
    "passed": Field("Result", lambda passed: "passed" if passed else "FAILED", is_text=True),
    "count": Field("Count", _count),
    "missing": Field("Missing", _count),
    "bad": Field("Bad", _count),
    "distinct": Field("Distinct", _count),
    "mean": Field("Mean", trimmed),
    "sd": Field("SD", lambda value: trimmed(value, 4)),
    "min": Field("Min", trimmed),
    "q1": Field("Q1", trimmed),
    "median": Field("Median", trimmed),
    "q3": Field("Q3", trimmed),
    "max": Field("Max", trimmed),
    "r": Field("r", fixed(4)),
    "step": Field("Step"),
    "size": Field("Size"),
    "rank": Field("Rank"),
    "file": Field("File", is_text=True),
    "line": Field("Line"),
    "n": Field("Rows", _count),
    "parameters": Field("Coefs"),
    "df": Field("DF"),
    "ss": Field("Sum of squares", _digits(7)),
    "ms": Field("Mean square", _digits(6)),
    "f": Field("F", fixed(2)),
    "chi2": Field("χ²", fixed(2)),
    "z": Field("z", fixed(2)),
    "t": Field("t", fixed(2)),
    "p_value": Field("p", p_value),
    "statistic": Field("Statistic", fixed(2)),
    "sse": Field("SSE", _digits(6)),
    "rmse": Field("RMSE", significant),
    "r2": Field("R²", fixed(4)),
    "adj_r2": Field("Adj R²", fixed(4)),
    "pred_r2": Field("Pred R²", fixed(4)),
    "cp": Field("Cp", fixed(2)),
    "press": Field("PRESS", _digits(6)),
    "aic": Field("AIC", fixed(2)),
    "aicc": Field("AICc", fixed(2)),
    "sbc": Field("SBC", fixed(2)),
    "ebic": Field("EBIC", fixed(2)),
    "deviance": Field("Deviance", _digits(5)),
    "log_likelihood": Field("Log-lik", fixed(2)),
    "pseudo_r2": Field("Pseudo R²", fixed(4)),
    "auc": Field("AUC", fixed(4)),
    "validation_auc": Field("AUC", fixed(4)),
    "brier": Field("Brier", fixed(4)),
    "calibration_slope": Field("Calibration slope", fixed(2)),
    "mean_deviance": Field("Mean deviance", _digits(4)),
    "fitted_mean_deviance": Field("As fitted", _digits(4)),
    "deviance_explained": Field("Deviance explained", percent),
    "ratio": Field("Ratio", _ratio(4)),
    "ratio_low": Field("Low", _ratio(3)),
    "ratio_high": Field("High", _ratio(3)),
    "percent": Field("Effect %", _digits(3)),
    "percent_low": Field("Low", _digits(3)),
    "percent_high": Field("High", _digits(3)),
    "gvif": Field("GVIF", fixed(2)),
    "mae": Field("MAE", significant),
    "p_adjusted": Field("Adjusted p", p_value),
    "p_robust": Field("Robust p", p_value),
    "penalty": Field("Penalty", _digits(4)),
    "explained": Field("Explained", percent),
    "cv_error": Field("CV error", _digits(4)),
    "cv_std_error": Field("Std err", _digits(3)),
    "mspr": Field("MSPR", significant),
    "estimate": Field("Estimate", significant),
    "std_error": Field("Std err", _digits(4)),
    "ci_low": Field("Low", _digits(4)),
    "ci_high": Field("High", _digits(4)),
    "std_estimate": Field("Beta", fixed(3)),
    "vif": Field("VIF", fixed(2)),
    "new_estimate": Field("On new rows", significant),
    "new_std_error": Field("Std err", _digits(4)),
    "residual": Field("Residual", _digits(4)),
    "studentized": Field("Studentized", fixed(2)),
    "leverage": Field("Leverage", fixed(3)),
    "cooks_d": Field("Cook's D", fixed(3)),
    "inclusion_bootstrap": Field("Bootstrap", percent),
    "inclusion_subsample": Field("Half-sample", percent),
    "frequency": Field("Share", percent),
    "full_estimate": Field("Full model", _digits(4)),
    "low": Field("2.5%", _digits(4)),
    "high": Field("97.5%", _digits(4)),
    "rmsd_ratio": Field("RMSD ratio", fixed(2)),
    "conditional_bias": Field("Bias %", fixed(1)),
    "value": Field("Value", lambda value: trimmed(value, 6)),
}
