"""From a design to the problem and the path of its family."""

from stepsel.deadline import Deadline
from stepsel.design.design import Design
from stepsel.design.sample import Sample
from stepsel.errors import UsageError
from stepsel.models.fitted import Predictor
from stepsel.models.least_squares.predictor import LinearPredictor
from stepsel.models.least_squares.problem import LeastSquares
from stepsel.models.protocols import Problem, StepTests
from stepsel.models.shrinking import Path, PathQuery
from stepsel.phrases import listed
from stepsel.records.model import SHRINKABLE, SavedPredictor


def pose(design: Design, sample: Sample, tests: StepTests) -> Problem:
    """The problem of choosing among the design's terms on these of its rows."""
    family = design.coding.family
    if family in ("gaussian", "gamma") and tests != StepTests():
        raise UsageError(f"--entry-test and --stay-test have no effect on a {family} model, whose tests are F.")
    if family == "gaussian":
        return LeastSquares(design, sample, sample.n)
    from stepsel.models.glm.problem import Generalised

    return Generalised(design, sample, sample.n, tests)


def trace_path(problem: Problem, query: PathQuery, deadline: Deadline) -> Path:
    """A `PathTracer`."""
    if (family := problem.design.coding.family) not in SHRINKABLE:
        raise UsageError(f"The lasso has no {family} family. Use --family {listed(list(SHRINKABLE), last='or')}.")
    from stepsel.models.lasso import path

    return path.trace_path(problem, query, deadline)


def load_predictor(saved: SavedPredictor) -> Predictor:
    """Raises ValueError or LookupError if the record does not hang together."""
    if saved["family"] == "gaussian":
        return LinearPredictor.loaded(saved)
    from stepsel.models.glm.predictor import GlmPredictor

    return GlmPredictor.loaded(saved)
