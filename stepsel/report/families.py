"""How a report speaks of each family of models, and which statistics it shows."""

from typing import NamedTuple

from stepsel.records.report import Report

TESTS = {"lr": "likelihood-ratio", "score": "score", "wald": "Wald"}


class Vocabulary(NamedTuple):
    model: str
    ratio: str  # what the exponential of a coefficient is
    test: str  # the field of a test's statistic
    fit: tuple[str, ...]  # of the final model
    along_steps: tuple[str, ...]  # besides the criterion
    of_subsets: tuple[str, ...]
    compared: tuple[str, ...]
    plotted: tuple[str, ...]  # besides SBC


_LEAST_SQUARES = Vocabulary(
    "Linear",
    "",
    "f",
    fit=("r2", "adj_r2", "pred_r2", "rmse", "press", "cp", "parameters", "aic", "aicc", "sbc"),
    along_steps=("r2", "adj_r2", "cp"),
    of_subsets=("r2", "adj_r2", "pred_r2", "cp", "parameters", "aic", "sbc"),
    compared=("parameters", "sse", "r2", "adj_r2", "rmse", "cp", "aic", "aicc", "sbc", "press", "pred_r2"),
    plotted=("adj_r2", "aic"),
)


def _generalised(model: str, ratio: str, test: str, loss: str, *own: str) -> Vocabulary:
    """`loss` is the statistic that falls as terms enter, and `own` are those that not every family has."""
    fit = tuple(dict.fromkeys(("deviance", "log_likelihood", *own, "parameters", "aic", "aicc", "sbc")))
    listed = (loss, *own[:2], "parameters", "aic", "sbc")
    return Vocabulary(model, ratio, test, fit, (loss, *own[:1]), listed, fit, (loss, "aic"))


_BY_FAMILY = {
    "gaussian": _LEAST_SQUARES,
    "binomial": _generalised("Logistic", "Odds ratio", "chi2", "deviance", "pseudo_r2", "auc", "brier"),
    "poisson": _generalised("Poisson", "Rate ratio", "chi2", "deviance", "pseudo_r2"),
    "negbin": _generalised("Negative binomial", "Rate ratio", "chi2", "log_likelihood", "pseudo_r2"),
    "gamma": _generalised("Gamma", "Mean ratio", "f", "deviance"),
}


def family_of(report: Report) -> str:
    return report["settings"].get("family") or "gaussian"


def method_of(report: Report) -> str:
    return str(report["settings"].get("method", report["command"]))


def event_of(report: Report, target: str) -> str:
    """Of a binomial model."""
    settings = report["settings"]
    return f"{target} out of {settings['trials']}" if settings["trials"] else f"{target} = {settings['event']}"


def vocabulary(report: Report) -> Vocabulary:
    return _BY_FAMILY[family_of(report)]
